/* SPDX-License-Identifier: MIT */
/*
 * The state dump: what a reader on another machine needs to know of what came before the trace.
 * The daemon takes it from /proc and /sys, into a stream of its own in the kernel's sub-trace.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_STATEDUMP_H
#define WISP_CONSUMERD_SOURCE_KERNEL_STATEDUMP_H

#include "consumerd/drain/buffer.h"
#include "core/ioctl.h"

/* Zeroed is unopened. */
struct statedump {
	struct buffer *buffer;
	json_t *named; /* the functions that this chunk has been told of */
	u64 code[WISP_CODE_SLOTS];
};

int statedump_open(struct statedump *dump, struct channel *channel);
void statedump_close(struct statedump *dump);

/* Threads, descriptors, disks, interfaces and interrupts. Of descriptors, only a target's. */
void statedump_machine(struct statedump *dump);

/* Names the functions and variables at the addresses in @code, once for each chunk of the trace. */
void statedump_symbols(struct statedump *dump, const u64 code[WISP_CODE_SLOTS]);
void statedump_forget_symbols(struct statedump *dump);

#endif
