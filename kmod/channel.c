// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/poll.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "kmod/binding.h"
#include "kmod/follow.h"
#include "kmod/rings.h"

DEFINE_MUTEX(wisp_lock);
struct workqueue_struct *wisp_queue;

/* A probe may hold the scheduler's locks, so it wakes the reader through an irq_work. */
static void wake_reader(struct irq_work *work)
{
	struct wisp_channel *channel = container_of(work, struct wisp_channel, wake);

	wake_up_interruptible_poll(&channel->readers, EPOLLIN);
}

static void tear_down(struct work_struct *work)
{
	struct wisp_channel *channel = container_of(work, struct wisp_channel, teardown);

	mutex_lock(&wisp_lock);
	wisp_unbind_all(channel);
	wisp_follow_end(channel);
	mutex_unlock(&wisp_lock);

	synchronize_rcu();
	irq_work_sync(&channel->wake);
	if (channel->created)
		wisp_rings_free(channel);
	vfree(channel->followed);
	vfree(channel->code);
	kfree(channel);
}

struct wisp_channel *wisp_channel_open(void)
{
	struct wisp_channel *channel = kzalloc(sizeof(*channel), GFP_KERNEL);

	if (!channel)
		return NULL;
	channel->code = vzalloc(WISP_CODE_SLOTS * sizeof(u64));
	if (!channel->code) {
		kfree(channel);
		return NULL;
	}
	channel->gate = WISP_GATE_STOPPED;
	channel->owner = current->tgid;
	init_irq_work(&channel->wake, wake_reader);
	init_waitqueue_head(&channel->readers);
	INIT_LIST_HEAD(&channel->bindings);
	INIT_LIST_HEAD(&channel->followers);
	INIT_WORK(&channel->teardown, tear_down);
	return channel;
}

void wisp_channel_close(struct wisp_channel *channel)
{
	queue_work(wisp_queue, &channel->teardown);
}

int wisp_channel_create(struct wisp_channel *channel, const struct wisp_create *request)
{
	int error;

	if (channel->created)
		return -EEXIST;
	if (!wisp_geometry_valid(&request->shape) || request->shape.cpus != nr_cpu_ids ||
	    request->shape.levels != WISP_LEVELS || request->cycles > 1)
		return -EINVAL;
	channel->shape = request->shape;
	channel->cycles = request->cycles;
	error = wisp_rings_allocate(channel);
	smp_store_release(&channel->created, !error); /* mmap() takes no lock */
	return error;
}

void wisp_channel_set_gate(struct wisp_channel *channel, u32 gate)
{
	wisp_count_missed(channel);
	smp_store_release(&channel->gate, gate);
	wisp_review_bindings(channel);
}
