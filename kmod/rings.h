/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The memory of a channel's rings. A CPU's rings lie on its own node, and get their data when it
 * first comes online. The daemon maps the very same pages, in the order of core/ring.h.
 *
 * No record straddles sub-buffers, so in the kernel each is a block of its own. Where the node has
 * such a block in one piece, probes reach it through the kernel's huge mapping of all memory.
 */
#ifndef WISP_KMOD_RINGS_H
#define WISP_KMOD_RINGS_H

#include <linux/mm_types.h>

#include "kmod/channel.h"

int wisp_rings_init(void);
void wisp_rings_exit(void);

int wisp_rings_allocate(struct wisp_kernel_channel *channel);
void wisp_rings_free(struct wisp_kernel_channel *channel);
int wisp_rings_map(struct wisp_kernel_channel *channel, struct vm_area_struct *area);

/* The sub-buffer that holds @position. */
static inline u8 *wisp_subbuf_at(const struct wisp_writer *writer,
				 const struct wisp_geometry *shape, u64 position)
{
	return writer->subbufs[(position >> shape->subbuf_shift) & (writer->subbuf_count - 1)];
}

#endif
