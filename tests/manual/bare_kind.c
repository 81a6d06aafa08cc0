// SPDX-License-Identifier: MIT
/* Kinds of rule whose rows leave members out, and sources that would take them. */
#include "consumerd/source/source.h"

TABLE_ROW(rule_kind, bare) = { "bare" };
TABLE_ROW(rule_kind, no_privilege) = { "no-privilege", IN_DOMAIN(DOMAIN_COUNTERS) };

static int update(struct feed *feed)
{
	return 0;
}

static void release(struct feed *feed)
{
}

TABLE_ROW(source, bare) = { &rule_kind_bare_row, .update = update, .release = release };
TABLE_ROW(source, no_privilege) = { &rule_kind_no_privilege_row, .update = update,
				    .release = release };
