/* SPDX-License-Identifier: MIT */
/* Makes counting rules (common/model/count.h) from what users type. */
#ifndef WISP_CTL_SESSION_COUNTS_H
#define WISP_CTL_SESSION_COUNTS_H

#include "common/model/trigger.h"
#include "ctl/command.h"

/* --count, and the options that go with it. */
extern const struct poptOption count_options[];

bool counts_wanted(void);
bool counts_are_by(const char *key);

/* Makes @rules count as those options say, if they are given. One that is timed becomes two. */
int counts_apply(rule_list *rules);

/* The same as @count says. */
void counts_apply_spec(rule_list *rules, const struct count_spec *count);

/*
 * Appends a rule for an event in any notation: what -e takes, syscall:NAME, PROVIDER:NAME for a
 * program's own, or a tracepoint's name. Returns its domain.
 */
enum domain rules_add_event(rule_list *rules, const char *event);

/* From 'EVENT', 'FROM..TO > TIME' or 'CALL > TIME'. @filter may be NULL. */
int condition_parse(const char *text, const char *filter, struct condition_spec *condition);

#endif
