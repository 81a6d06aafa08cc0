// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "core/ring_write.h"
#include "kmod/watch.h"

struct cpu_watch {
	struct file *device;
	struct cpumask cpus;
};

static void wake(struct irq_work *work)
{
	wake_up_interruptible_poll(&container_of(work, struct wisp_cpu, wake)->readers, EPOLLIN);
}

void wisp_wakers_init(struct wisp_kernel_channel *channel)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		init_irq_work(&per_cpu_ptr(channel->cpus, cpu)->wake, wake);
		init_waitqueue_head(&per_cpu_ptr(channel->cpus, cpu)->readers);
	}
}

void wisp_wakers_end(struct wisp_kernel_channel *channel)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		irq_work_sync(&per_cpu_ptr(channel->cpus, cpu)->wake);
}

/* Whether one of the CPU's writers has left the batch that its reader is in. */
static bool has_batch(const struct wisp_kernel_channel *channel, unsigned int cpu)
{
	const struct wisp_geometry *shape = &channel->shape;

	for (u32 number = cpu; number < wisp_ring_total(shape); number += shape->cpus) {
		struct wisp_ring *ring = channel->controls[number];
		struct wisp_plan plan;

		wisp_plan_load(&plan, ring);
		if ((plan.last.head & -wisp_batch_size(shape)) > READ_ONCE(ring->tail))
			return true;
	}
	return false;
}

static __poll_t watch_poll(struct file *file, poll_table *table)
{
	const struct cpu_watch *watch = file->private_data;
	struct wisp_kernel_channel *channel = watch->device->private_data;
	unsigned int cpu;

	for_each_cpu(cpu, &watch->cpus)
		poll_wait(file, &per_cpu_ptr(channel->cpus, cpu)->readers, table);
	smp_mb(); /* Pairs with the one in wisp_wake_readers(). */
	for_each_cpu(cpu, &watch->cpus)
		if (has_batch(channel, cpu))
			return EPOLLIN | EPOLLRDNORM;
	return 0;
}

static void watch_free(struct cpu_watch *watch)
{
	fput(watch->device);
	kfree(watch);
}

static int watch_release(struct inode *inode, struct file *file)
{
	watch_free(file->private_data);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.release = watch_release,
	.poll = watch_poll,
};

int wisp_watch_open(struct file *device, const struct wisp_watch *request)
{
	struct cpu_watch *watch;
	int result = -EFAULT;

	if (request->size % sizeof(u64))
		return -EINVAL;
	watch = kzalloc(sizeof(*watch), GFP_KERNEL);
	if (!watch)
		return -ENOMEM;
	watch->device = get_file(device);
	if (!copy_from_user(&watch->cpus, u64_to_user_ptr(request->cpus),
			    min_t(u64, request->size, sizeof(watch->cpus)))) {
		cpumask_and(&watch->cpus, &watch->cpus, cpu_possible_mask);
		result = anon_inode_getfd("[wisp-watch]", &operations, watch, O_RDONLY | O_CLOEXEC);
	}
	if (result < 0)
		watch_free(watch);
	return result;
}
