/* SPDX-License-Identifier: MIT */
/* Counting perf events on every CPU. */
#ifndef WISP_MONITOR_SAMPLER_HARDWARE_H
#define WISP_MONITOR_SAMPLER_HARDWARE_H

#include "monitor/sampler/catalog.h"

/* A list ends with COUNTER_NONE. */
struct hardware_event {
	enum counter_id counter;
	u32 type;
	u64 config;
};

struct hardware_counters;

/* Never NULL. The events that cannot be opened stay unknown. */
struct hardware_counters *hardware_counters_open(const struct hardware_event *events);
void hardware_counters_read(struct hardware_counters *hardware, struct hardware_row *row);
void hardware_counters_close(struct hardware_counters *hardware);

#endif
