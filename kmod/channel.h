/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A channel: what one open of the device holds. Probes read it with preemption off, so it is
 * freed an RCU grace period after its last binding has gone.
 */
#ifndef WISP_KMOD_CHANNEL_H
#define WISP_KMOD_CHANNEL_H

#include <linux/irq_work.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "core/ioctl.h"

/* One ring, as its writer sees it. */
struct wisp_lane {
	struct wisp_ring *ring;
	u8 *data; /* NULL until its CPU first comes online */
};

enum {
	WISP_GATE_STOPPED = 1,
	WISP_GATE_FOLLOWING = 2
};

struct wisp_channel {
	/* What probes read. Only control writes it. */
	u32 gate; /* zero while every event is wanted */
	bool cycles;
	struct wisp_geometry shape;
	struct wisp_lane *lanes; /* by ring number */
	unsigned long *followed; /* a bit for each thread id */
	u64 *code;
	pid_t launcher;	    /* followed, but yet to exec; or 0 */
	u32 launcher_execs; /* its count of execs until then */
	pid_t owner;	    /* the daemon */

	/* Written once for each sub-buffer. */
	struct irq_work wake ____cacheline_aligned_in_smp;
	wait_queue_head_t readers;

	/* Under wisp_lock. */
	struct list_head bindings ____cacheline_aligned_in_smp;
	u32 binding_count;
	bool created;
	struct list_head followers;
	struct page **pages; /* of the mapping, in its order */
	void *controls;
	struct hlist_node hotplug;
	struct work_struct teardown;
};

/* Orders all control: channels, bindings and sites. */
extern struct mutex wisp_lock;
/* Does what closing a channel must not wait for. The module drains it before it goes. */
extern struct workqueue_struct *wisp_queue;

struct wisp_channel *wisp_channel_open(void);
void wisp_channel_close(struct wisp_channel *channel);

/* These need wisp_lock. */
int wisp_channel_create(struct wisp_channel *channel, const struct wisp_create *request);
void wisp_channel_set_gate(struct wisp_channel *channel, u32 gate);

#endif
