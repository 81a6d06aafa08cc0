/* SPDX-License-Identifier: MIT */
/* Opening and closing perf events. */
#ifndef WISP_COMMON_TRACEFS_PERF_H
#define WISP_COMMON_TRACEFS_PERF_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "core/port.h"

/*
 * Returns a descriptor. @pid is -1 for every task. @what names the event in an error, which also
 * says how to get the right to open it. An offline CPU gives -ENODEV.
 */
int perf_open(struct perf_event_attr *attributes, pid_t pid, int cpu, const char *what);
/*
 * The same, beside the event @group, or alone if that is -1. With PERF_FLAG_PID_CGROUP in @flags,
 * @pid is a descriptor of a cgroup's folder.
 */
int perf_open_in_group(struct perf_event_attr *attributes, pid_t pid, int cpu, int group, u32 flags,
		       const char *what);

/*
 * How many samples an event has dropped beyond @known, which is brought up to date. Its read format
 * must be PERF_FORMAT_LOST alone, which Linux has from 6.0.
 */
u64 perf_take_lost(int fd, u64 *known);

/* The `type` of a PMU such as "uprobe", or -ENOENT where the kernel has none. */
int perf_pmu_type(const char *pmu);
/* The bit of `config` at which a field of that PMU, such as "retprobe", starts. */
int perf_pmu_bit(const char *pmu, const char *field);

/*
 * Disables the event and has a thread close it, since the kernel takes tens of milliseconds to let
 * go of a tracepoint or a probe. The thread waits while events are being opened.
 */
void perf_close_later(int fd);
bool perf_is_closing(void);
/* Waits for that thread. */
void perf_finish_closing(void);

#endif
