/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The memory of a channel's rings. A CPU's rings lie on its own node, and get their data when it
 * first comes online. The daemon maps the very same pages.
 */
#ifndef WISP_KMOD_RINGS_H
#define WISP_KMOD_RINGS_H

#include <linux/mm_types.h>

#include "kmod/channel.h"

int wisp_rings_init(void);
void wisp_rings_exit(void);

int wisp_rings_allocate(struct wisp_channel *channel);
void wisp_rings_free(struct wisp_channel *channel);
int wisp_rings_map(struct wisp_channel *channel, struct vm_area_struct *area);

/* Whether some writer has left the sub-buffer that its reader is in. */
bool wisp_rings_have_sealed(const struct wisp_channel *channel);

#endif
