/* SPDX-License-Identifier: MIT */
/*
 * Readers take a gap to hide any event that its stream class declares, from any thread. That is too
 * much for a minor gap: one that leaves the recorded events a true account, or whose effect shows
 * in them. So those go to a buffer that declares nothing. Its rings are never touched, and the
 * drainers of the link's main buffer do the work of its own.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_MINOR_GAPS_H
#define WISP_CONSUMERD_SOURCE_KERNEL_MINOR_GAPS_H

#include "consumerd/drain/buffer.h"

/* For the main buffer, before it is made. *@minor may stay NULL, and must outlive that buffer. */
void minor_gaps_attach(const struct channel *channel, struct buffer_spec *spec,
		       struct buffer **minor);
/* From the control thread. Buffers are locked in the order of their making, so this comes later. */
int minor_gaps_open(struct channel *channel, struct buffer **minor);

/* From any thread: the kernel has withheld a switch on @cpu between these times. */
void minor_gaps_add_switch(struct buffer *minor, u32 cpu, u64 begin, u64 end);

#endif
