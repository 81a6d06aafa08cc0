/* SPDX-License-Identifier: MIT */
/* Turns the options of `wisp record` that select events into channels and rules. */
#ifndef WISP_CTL_RECORD_PLAN_H
#define WISP_CTL_RECORD_PLAN_H

#include "common/model/session.h"
#include "ctl/command.h"

extern const struct poptOption plan_options[], plan_filter_options[];

struct count_plan;
struct report;

/* Whether the options leave room for counting so. */
bool plan_allows_counting(const struct count_plan *plan);

/*
 * For `wisp watch`: adds --for @report and, unless they are NULL, counts as @plan says at every
 * @period, and filters by @expression. It borrows @plan, and takes @expression.
 */
void plan_watch(const struct report *report, const struct count_plan *plan, char *expression,
		u64 period);

/* Has events say which cgroup they are from, as -t cgroup does. */
void plan_want_cgroups(void);

/* Adds the options that each --for stands for, and checks the rest. @attached is -p's, or 0. */
int plan_complete(const struct command *record, bool has_command, pid_t attached);

/* Gives @session its channels and rules. */
int plan_enable(const char *session);

/* Fails if the started @session shows that a report can get nothing from the attached process. */
int plan_check_served(const struct session_spec *session);

/* Sets LD_PRELOAD in @environment, if the command needs the library. */
int plan_preload(string_list *environment);

/* Whether the user named a helper that must be preloaded. */
bool plan_has_helpers(void);

/* The report to ask next. */
const char *plan_report(void);

#endif
