/* SPDX-License-Identifier: MIT */
/*
 * The state dump: events that describe the host's threads, files and devices as a trace starts.
 * The daemon takes it from /proc and /sys, into a stream of its own in the kernel's sub-trace.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_STATEDUMP_H
#define WISP_CONSUMERD_SOURCE_KERNEL_STATEDUMP_H

#include "common/base/map.h"
#include "consumerd/drain/buffer.h"
#include "core/ioctl.h"

/* Zeroed is unopened. */
struct statedump {
	struct buffer *buffer;
	struct map named; /* the addresses of the symbols that this chunk has */
	u64 code[WISP_CODE_SLOTS];
};

int statedump_open(struct statedump *dump, struct channel *channel);
void statedump_close(struct statedump *dump);

/* Threads, descriptors, disks, interfaces and interrupts. Of descriptors, only a target's. */
void statedump_host(struct statedump *dump);
/* Each cgroup's path, and the threads in it. */
void statedump_cgroups(struct statedump *dump);

/* Names the functions and variables at the addresses in @code, once for each chunk of the trace. */
void statedump_symbols(struct statedump *dump, const u64 code[WISP_CODE_SLOTS]);
void statedump_forget_symbols(struct statedump *dump);

#endif
