/* SPDX-License-Identifier: MIT */
/*
 * What one rule asks of the counters. Its pattern lists, between commas, an interval and names
 * of groups, which may hold `*` and may start with "counters:". With no name it takes them all.
 */
#ifndef WISP_CONSUMERD_SOURCE_COUNTERS_CHOICE_H
#define WISP_CONSUMERD_SOURCE_COUNTERS_CHOICE_H

#include "common/model/rule.h"
#include "core/filter.h"
#include "monitor/sampler/catalog.h"

struct choice {
	u64 interval;
	u32 groups;
	struct wisp_filter *filter; /* or NULL; the owner of the choice frees it */
	u16 operands[COUNTER_GROUP_COUNT][WISP_FILTER_OPERANDS_MAX]; /* enum counter_id */
};

int choice_parse(const struct rule *rule, struct choice *choice);
bool choice_takes(const struct choice *choice, enum counter_group_id group, const void *row);

#endif
