/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Waking the daemon. Each CPU has its own queue of readers, and a watch (core/ioctl.h) sleeps on
 * those of all its CPUs. So CPUs share nothing, and one that nobody watches is never interrupted.
 */
#ifndef WISP_KMOD_WATCH_H
#define WISP_KMOD_WATCH_H

#include <linux/cpumask.h>
#include <linux/fs.h>

#include "kmod/channel.h"

void wisp_wakers_init(struct wisp_kernel_channel *channel);
void wisp_wakers_end(struct wisp_kernel_channel *channel); /* once no probe is left */

/* Returns a descriptor, which keeps @device, the channel's own file, open. */
int wisp_watch_open(struct file *device, const struct wisp_watch *request);

/*
 * After a commit that finished a batch. A probe may hold the scheduler's locks, hence the
 * irq_work. A CPU on its way offline might never run it, so there the reader's timeout must do.
 */
static inline void wisp_wake_readers(struct wisp_kernel_channel *channel)
{
	struct wisp_cpu *own = raw_cpu_ptr(channel->cpus);

	/* The barrier in here pairs with the one in the watch's poll. */
	if (wq_has_sleeper(&own->readers) && cpu_active(raw_smp_processor_id()))
		irq_work_queue(&own->wake);
}

#endif
