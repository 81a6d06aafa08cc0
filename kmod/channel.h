/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A kernel channel: all that one open of the device owns. Probes read it with preemption off, so it
 * is freed an RCU grace period after its last binding has gone.
 */
#ifndef WISP_KMOD_CHANNEL_H
#define WISP_KMOD_CHANNEL_H

#include <linux/irq_work.h>
#include <linux/ktime.h>
#include <linux/mutex.h>
#include <linux/timex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "core/ioctl.h"
#include "core/timers.h"

/* The writer's side of one ring. */
struct wisp_writer {
	struct wisp_ring *ring;
	u8 *open;		  /* the sub-buffer under the head */
	u8 **subbufs;		  /* NULL until its CPU first comes online */
	struct wisp_hints *hints; /* if the channel counts */
	u32 subbuf_count;	  /* see wisp_subbufs_held() */
};

/* A CPU's share of a channel, in that CPU's own memory. */
struct wisp_cpu {
	struct wisp_writer writers[WISP_LEVELS];
	struct irq_work wake;
	wait_queue_head_t readers __aligned(WISP_CACHE_LINE);
};

static_assert(offsetof(struct wisp_cpu, readers) % WISP_CACHE_LINE == 0 &&
		      __alignof__(struct wisp_cpu) == WISP_CACHE_LINE,
	      "a reader that goes to sleep must not write to a line that probes use");

/* Bits of `gate`: the reasons why a hit may not be recorded. */
enum {
	WISP_GATE_STOPPED = 1,
	WISP_GATE_FOLLOWING = 2,
	WISP_GATE_TRACKING = 4
};

struct wisp_kernel_channel {
	/* What probes read. Only control writes it. */
	u32 gate; /* zero while every event is wanted */
	bool cycles;
	s64 monotonic_offset;
	struct wisp_geometry shape;
	struct wisp_cpu __percpu *cpus;
	unsigned long *followed;      /* a bit for each thread id */
	struct wisp_tracker *tracker; /* RCU; or NULL */
	u64 *code;
	struct wisp_timers *timers; /* NULL unless it counts */
	u64 started;		    /* when it last did */
	pid_t launcher;		    /* followed, but yet to exec; or 0 */
	u32 launcher_execs;	    /* its count of execs until then */
	pid_t owner;		    /* the daemon */

	/* Under wisp_lock. */
	struct list_head bindings __aligned(WISP_CACHE_LINE);
	u32 binding_count;
	u64 missed; /* hits that the daemon has not been told of */
	bool created;
	struct list_head followers;
	u64 cgroup; /* the id of the one that it follows, or 0. It is set before it is listed. */
	struct wisp_ring **controls; /* by ring number */
	struct hlist_node hotplug;
	struct work_struct teardown;
};

static_assert(offsetof(struct wisp_kernel_channel, bindings) % WISP_CACHE_LINE == 0,
	      "control must not write beside what every CPU's probes read");
static_assert(offsetof(struct wisp_ring, tail) >= offsetof(struct wisp_ring, lost) + sizeof(u64) &&
		      offsetof(struct wisp_ring, tail) % WISP_CACHE_LINE == 0 &&
		      offsetof(struct wisp_ring, seal) % WISP_CACHE_LINE == 0,
	      "a ring's reader and its writer each need lines of their own");

/* Orders all control: channels, bindings and sites. */
extern struct mutex wisp_lock;
/* Does what closing a channel must not wait for. The module drains it before it goes. */
extern struct workqueue_struct *wisp_queue;

static __always_inline u64 wisp_channel_now(const struct wisp_kernel_channel *channel)
{
	return likely(channel->cycles) ? get_cycles() :
					 ktime_get_mono_fast_ns() + channel->monotonic_offset;
}

struct wisp_kernel_channel *wisp_channel_open(void);
void wisp_channel_close(struct wisp_kernel_channel *channel);

/* These need wisp_lock. */
int wisp_channel_create(struct wisp_kernel_channel *channel, const struct wisp_create *request);
void wisp_channel_set_gate(struct wisp_kernel_channel *channel, u32 gate);
void wisp_channel_stop(struct wisp_kernel_channel *channel); /* returns when no writer is left */

#endif
