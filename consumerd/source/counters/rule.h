/* SPDX-License-Identifier: MIT */
/*
 * What one rule asks of the counters. Its pattern lists, between commas, an interval and names
 * of groups, which may hold `*` and may start with "counters:". With no name it takes them all.
 */
#ifndef WISP_CONSUMERD_SOURCE_COUNTERS_RULE_H
#define WISP_CONSUMERD_SOURCE_COUNTERS_RULE_H

#include "common/model/rule.h"
#include "core/filter.h"
#include "monitor/sampler/catalog.h"

struct counter_rule {
	u64 interval;
	u32 groups;
	struct wisp_filter *filter; /* or NULL; the rule's owner frees it */
	u16 operands[COUNTER_GROUP_COUNT][WISP_FILTER_OPERANDS_MAX]; /* enum counter_id */
};

int counter_rule_parse(const struct rule *rule, struct counter_rule *parsed);
bool counter_rule_takes(const struct counter_rule *parsed, enum counter_group_id group,
			const void *row);

#endif
