/* SPDX-License-Identifier: MIT */
/*
 * The kernel reports the exit of an exec or a sigreturn under another number than the call's (see
 * core/syscall.h). So each such entry is remembered until its exit.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_RENUMBERED_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_RENUMBERED_H

#include "consumerd/capture/perf_reader.h"

/* Zeroed is empty. */
struct renumbered_calls {
	pthread_mutex_t lock;
	struct map entered;
};

void renumbered_free(struct renumbered_calls *calls);

/*
 * Points @slots at the calls whose exits can be taken for one another's, if one of them has this
 * @number, and returns how many they are. To name any of them takes both ends of all.
 */
u32 renumbered_lookalikes(u32 number, const u16 **slots);

/*
 * Takes a call's entry, or its exit, whose @slot it corrects. Returns false, and does nothing, if
 * another group of CPUs may have an earlier sample of that thread that it has not read yet.
 */
bool renumbered_take(struct renumbered_calls *calls, const struct sample_context *context,
		     bool exit, u32 *slot);

#endif
