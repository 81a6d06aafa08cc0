// SPDX-License-Identifier: MIT
/* Kinds of rule whose rows leave members out, and a source that would take them. */
#include "consumerd/source/source.h"

TABLE_ROW(rule_kind, bare) = { "bare" };
TABLE_ROW(rule_kind, no_privilege) = { "no-privilege", IN_DOMAIN(DOMAIN_COUNTERS) };

static bool takes(const struct channel *channel, const struct rule *rule)
{
	return rule && (rule_kind_of(rule) == &rule_kind_bare_row ||
			rule_kind_of(rule) == &rule_kind_no_privilege_row);
}

static int update(struct feed *feed)
{
	return 0;
}

static void release(struct feed *feed)
{
}

TABLE_ROW(source, bare) = { .takes = takes, .update = update, .release = release };
