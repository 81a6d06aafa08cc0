/* SPDX-License-Identifier: MIT */
/* The counters that perf has on every machine, or on every one with a PMU, by the names it uses. */
#ifndef WISP_COMMON_MODEL_PERF_COUNTER_H
#define WISP_COMMON_MODEL_PERF_COUNTER_H

#include "common/tracefs/perf.h"

#define PERF_COUNTERS 14

struct perf_counter {
	const char *name;
	const char *alias; /* LTTng's, or NULL */
	u32 type;
	u32 config;
	u64 period; /* a fair number of events between samples */
};

/* The first is the clock. */
extern const struct perf_counter perf_counters[PERF_COUNTERS];

/* Gives its number. _ stands for - in @name. */
int perf_counter_find(const char *name);

/* Says more plainly why an event for the counter could not be opened, and gives @error. */
int perf_counter_explain(const struct perf_counter *counter, int error);

/* Opens an event that counts all that @cpu does. */
int perf_counter_open(const struct perf_counter *counter, int cpu);

#endif
