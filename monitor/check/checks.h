/* SPDX-License-Identifier: MIT */
/* The three checks that diagnose() runs, and the functions through which they add findings. */
#ifndef WISP_MONITOR_CHECK_CHECKS_H
#define WISP_MONITOR_CHECK_CHECKS_H

#include "monitor/check/diagnosis.h"

/* The ids that each check can report, for "did you mean". NULL past the last. */
const char *log_finding_id(size_t index);
const char *rule_id(size_t index);
const char *advice_id(size_t index);

void check_log(struct diagnosis *diagnosis);
void check_figures(struct diagnosis *diagnosis);
void check_settings(struct diagnosis *diagnosis);

bool diagnosis_ignores(const struct diagnosis *diagnosis, const char *id);
/* How many findings have this id and, unless it is NULL, this subject. */
size_t diagnosis_count(struct diagnosis *diagnosis, const char *id, const char *subject);
struct finding *diagnosis_add(struct diagnosis *diagnosis, const char *id, const char *subject);
/* Removes the last warning among those that diagnosis_count() counts, if there is one. */
bool diagnosis_drop_warning(struct diagnosis *diagnosis, const char *id, const char *subject);

/* Takes @detail. */
void finding_blame(struct finding *finding, int pid, const char *name, char *detail);
/* Sets the command, to run as long as the figures' interval. %d is the first culprit's pid. */
void finding_suggest(struct finding *finding, const struct diagnosis *diagnosis,
		     const char *command);

#endif
