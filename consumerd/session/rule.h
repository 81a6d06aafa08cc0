/* SPDX-License-Identifier: MIT */
/* A rule says which events a channel takes. Its channel owns it. */
#ifndef WISP_CONSUMERD_SESSION_RULE_H
#define WISP_CONSUMERD_SESSION_RULE_H

#include "common/base/json.h"
#include "common/base/memory.h"

#define RULE_TEXT_MAX 8192
#define RULE_EXCLUSIONS_MAX 1024

struct rule {
	/*
	 * "tracepoint", "syscall"	`pattern` is a name, with `*`
	 * "probe"			it is what `-e` takes
	 * "kprobe", "function",
	 * "userspace-probe"		it is the place that LTTng's options of those names take
	 * "profile", "counters"	it is the option's value, or empty
	 */
	char *kind;
	char *pattern;
	char *name; /* for the event, where the user gave one; or NULL */
	VECTOR(char *) exclusions;
	u8 level_min;
	u8 level_max;
	char *filter; /* or NULL */
	bool enabled;
	bool implied; /* the user did not spell it out, so it is no news if nothing matches */

	char *problem; /* why it records nothing, as its source last found; or NULL */
	bool pending;  /* the problem is only that it has not fired yet, which needs no warning */
	bool served;   /* set by a source that records it in the place of the program itself */
};

int rule_from_json(const json_t *json, struct rule **rule);
json_t *rule_json(const struct rule *rule);
void rule_free(struct rule *rule);

/* Whether they differ at most in being enabled. */
bool rule_same(const struct rule *a, const struct rule *b);

/* Whether the pattern takes @name and no exclusion does. */
bool rule_selects(const struct rule *rule, const char *name);

/* A NULL format clears it. */
__printf(2, 3) void rule_set_problem(struct rule *rule, const char *format, ...);

#endif
