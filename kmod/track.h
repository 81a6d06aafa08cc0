/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Tracking: a channel that takes the scheduler's events only if they concern certain threads. */
#ifndef WISP_KMOD_TRACK_H
#define WISP_KMOD_TRACK_H

#include "kmod/emit.h"

/* Needs wisp_lock. */
int wisp_track(struct wisp_kernel_channel *channel, const struct wisp_track *request);

/* For an event that has subjects. */
bool wisp_tracks(const struct wisp_binding *binding, struct wisp_scratch *scratch, const u8 *raw);

#endif
