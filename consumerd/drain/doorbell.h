/* SPDX-License-Identifier: MIT */
/* The daemon's side of a doorbell (core/shm.h). */
#ifndef WISP_CONSUMERD_DRAIN_DOORBELL_H
#define WISP_CONSUMERD_DRAIN_DOORBELL_H

#include "core/shm.h"

/* After this, look for work once more. If there is none, pass the result to doorbell_wait(). */
u32 doorbell_listen(struct wisp_doorbell *doorbell);
/* Returns once it has rung since then, or after @timeout_ns unless that is DOORBELL_FOREVER. */
void doorbell_wait(struct wisp_doorbell *doorbell, u32 rung, u64 timeout_ns);
#define DOORBELL_FOREVER (-1ULL)

/* Spares the writers their system call, while the daemon is at work anyway. */
static inline void doorbell_ignore(struct wisp_doorbell *doorbell)
{
	WRITE_ONCE(doorbell->listening, false);
}

void doorbell_ring(struct wisp_doorbell *doorbell);

#endif
