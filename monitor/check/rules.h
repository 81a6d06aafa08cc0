/* SPDX-License-Identifier: MIT */
/* The thresholds that turn figures into findings. doc/check.md lists them for users. */
#ifndef WISP_MONITOR_CHECK_RULES_H
#define WISP_MONITOR_CHECK_RULES_H

#include "monitor/check/blame.h"

enum comparison {
	AT_LEAST,
	ABOVE,
	AT_MOST,
};

struct threshold {
	enum counter_id counter;
	double limit;
	enum comparison comparison;
};

/*
 * A rule is tried on each row of its first condition's group. Its other counters belong to that
 * group too, or to a group with a single row. Several rules may report the same id.
 */
struct check_rule {
	const char *id;
	const char *title; /* %s is the row's first label */
	struct threshold when[3];
	struct threshold critical;
	const char *unless[3]; /* earlier findings that explain it */
	enum counter_id evidence[4];
	blame_function *blame; /* blame_greatest() if only `blame_by` is given */
	enum counter_id blame_by[2];
	const char *command;	     /* %d is the first culprit */
	const char *command_for_all; /* used without a culprit, or without `command` */
};

/* Causes come before their symptoms. It ends with a NULL id. */
extern const struct check_rule check_rules[];

#endif
