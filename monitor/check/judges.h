/* SPDX-License-Identifier: MIT */
/* The parts of a verdict: each adds what it finds, and can offer its ids for "did you mean". */
#ifndef WISP_MONITOR_CHECK_JUDGES_H
#define WISP_MONITOR_CHECK_JUDGES_H

#include "monitor/check/verdict.h"

/* These give NULL past their last id. */
const char *log_finding_id(size_t index);
const char *rule_id(size_t index);
const char *advice_id(size_t index);

void judge_log(struct verdict *verdict);
void judge_figures(struct verdict *verdict);
void judge_settings(struct verdict *verdict);

bool verdict_ignores(const struct verdict *verdict, const char *id);
/* How many findings have this id and, unless it is NULL, this subject. */
size_t verdict_count(struct verdict *verdict, const char *id, const char *subject);
struct finding *verdict_add(struct verdict *verdict, const char *id, const char *subject);
/* Removes the last warning among those that verdict_count() counts, if there is one. */
bool verdict_drop_warning(struct verdict *verdict, const char *id, const char *subject);

/* Takes @detail. */
void finding_blame(struct finding *finding, int pid, const char *name, char *detail);
/* Sets the command, to run as long as the figures' interval. %d is the first culprit's pid. */
void finding_suggest(struct finding *finding, const struct verdict *verdict, const char *command);

#endif
