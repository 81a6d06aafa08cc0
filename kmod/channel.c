// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/sched.h>
#include <linux/sched/isolation.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "kmod/binding.h"
#include "kmod/follow.h"
#include "kmod/rings.h"
#include "kmod/watch.h"

DEFINE_MUTEX(wisp_lock);
struct workqueue_struct *wisp_queue;

static void channel_free(struct wisp_kernel_channel *channel)
{
	free_percpu(channel->cpus);
	vfree(channel->followed);
	kvfree(channel->tracker);
	vfree(channel->code);
	vfree(channel->timers);
	kfree(channel);
}

static void tear_down(struct work_struct *work)
{
	struct wisp_kernel_channel *channel =
		container_of(work, struct wisp_kernel_channel, teardown);

	mutex_lock(&wisp_lock);
	wisp_unbind_all(channel);
	wisp_follow_end(channel);
	mutex_unlock(&wisp_lock);

	synchronize_rcu();
	wisp_wakers_end(channel);
	if (channel->created)
		wisp_rings_free(channel);
	channel_free(channel);
}

struct wisp_kernel_channel *wisp_channel_open(void)
{
	struct wisp_kernel_channel *channel = kzalloc(sizeof(*channel), GFP_KERNEL);

	if (!channel)
		return NULL;
	channel->code = vzalloc(WISP_CODE_SLOTS * sizeof(u64));
	channel->cpus = alloc_percpu(struct wisp_cpu);
	if (!channel->code || !channel->cpus) {
		channel_free(channel);
		return NULL;
	}
	channel->gate = WISP_GATE_STOPPED;
	channel->owner = current->tgid;
	wisp_wakers_init(channel);
	INIT_LIST_HEAD(&channel->bindings);
	INIT_LIST_HEAD(&channel->followers);
	INIT_WORK(&channel->teardown, tear_down);
	return channel;
}

void wisp_channel_close(struct wisp_kernel_channel *channel)
{
	queue_work(wisp_queue, &channel->teardown);
}

int wisp_channel_create(struct wisp_kernel_channel *channel, const struct wisp_create *request)
{
	int error;

	if (channel->created)
		return -EEXIST;
	if (!wisp_geometry_valid(&request->shape) || request->shape.cpus != nr_cpu_ids ||
	    request->shape.levels != WISP_LEVELS || request->cycles > 1 ||
	    request->counts + request->shape.overwrite > 1 || request->counts > 1)
		return -EINVAL;
	vfree(channel->timers);
	channel->timers = request->counts ? vzalloc(sizeof(*channel->timers)) : NULL;
	if (request->counts && !channel->timers)
		return -ENOMEM;
	channel->shape = request->shape;
	channel->cycles = request->cycles;
	channel->monotonic_offset = request->monotonic_offset;
	error = wisp_rings_allocate(channel);
	smp_store_release(&channel->created, !error); /* mmap() takes no lock */
	return error;
}

void wisp_channel_set_gate(struct wisp_kernel_channel *channel, u32 gate)
{
	wisp_count_missed(channel);
	smp_store_release(&channel->gate, gate);
	wisp_update_fast_paths(channel);
}

void wisp_channel_stop(struct wisp_kernel_channel *channel)
{
	wisp_channel_set_gate(channel, channel->gate | WISP_GATE_STOPPED);
	/* An expedited grace period interrupts every busy CPU, isolated or not. */
	if (housekeeping_enabled(HK_TYPE_DOMAIN) || housekeeping_enabled(HK_TYPE_TICK))
		synchronize_rcu();
	else
		synchronize_rcu_expedited();
}
