/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Reads the rules that core/shm.h lays out. */
#ifndef WISP_CORE_RULE_H
#define WISP_CORE_RULE_H

#include "core/cursor.h"
#include "core/glob.h"
#include "core/shm.h"

/* Takes the next rule from @rules, and says whether it selects the event, its filter aside. */
static inline bool wisp_rule_next(struct cursor *rules, struct wisp_rule *rule, const char *name,
				  u8 level)
{
	bool selects;

	cursor_copy(rules, rule, sizeof(*rule));
	selects = wisp_glob(cursor_string(rules), name);
	for (u32 i = 0; i < rule->exclusion_count && !rules->failed; i++)
		selects &= !wisp_glob(cursor_string(rules), name);
	return selects && level >= rule->level_min && level <= rule->level_max && !rules->failed;
}

#endif
