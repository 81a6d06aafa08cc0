/* SPDX-License-Identifier: MIT */
/* kprobes and kretprobes as events. Their raw record is struct wisp_raw_kprobe. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_KPROBE_H
#define WISP_CONSUMERD_SOURCE_KERNEL_KPROBE_H

#include "common/model/probe.h"
#include "common/tracefs/event.h"
#include "common/tracefs/perf.h"

/* @symbol, a name or an address, replaces the probe's pattern. Always free @event afterwards. */
int kprobe_describe(const struct probe *probe, const char *symbol, struct kernel_event *event);

/* Makes a perf event that of a probe at @place. Fails if the kernel has no kprobes. */
int kprobe_aim(const struct wisp_place *place, bool at_return, struct perf_event_attr *attributes);

/* Sets the error line to why the kernel answered a probe at @place with @error, and returns it. */
int kprobe_explain(const struct wisp_place *place, int error);

#endif
