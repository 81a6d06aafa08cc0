// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/cpuhotplug.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "kmod/rings.h"

/* Small pages on the CPU's node are better than a block on another, or than a long search. */
#define IN_ONE_PIECE (GFP_KERNEL | __GFP_ZERO | __GFP_THISNODE | __GFP_NORETRY | __GFP_NOWARN)

static_assert(PAGE_SIZE == WISP_RING_ALIGN, "rings are laid out in pages of 4 KiB");

static enum cpuhp_state hotplug_state;

/* Zeroed, and made of pages that can each be mapped. */
static void *block_allocate(size_t size, int node)
{
	struct page *first;

	if (size > KMALLOC_MAX_SIZE) /* It is then of vmalloc's huge pages, where there are any. */
		return kvzalloc_node(size, GFP_KERNEL | __GFP_NOWARN, node);
	first = alloc_pages_node(node, IN_ONE_PIECE, get_order(size));
	if (!first)
		return vzalloc_node(size, node);
	split_page(first, get_order(size));
	return page_address(first);
}

static void block_free(void *block, size_t size)
{
	if (is_vmalloc_addr(block))
		vfree(block);
	else if (block)
		free_pages_exact(block, PAGE_SIZE << get_order(size));
	cond_resched();
}

/* A size that the host cannot give is an error for the daemon, not work for the OOM killer. */
static bool can_afford(const struct wisp_geometry *shape, unsigned int cpus)
{
	return PFN_DOWN(wisp_module_cpu_memory(shape)) * cpus <= si_mem_available() / 4 * 3;
}

static void subbufs_free(u8 **subbufs, u32 count, const struct wisp_geometry *shape)
{
	for (u32 i = 0; subbufs && i < count; i++)
		block_free(subbufs[i], wisp_subbuf_size(shape));
	kfree(subbufs);
}

static int allocate_subbufs(struct wisp_writer *writer, const struct wisp_geometry *shape, int node)
{
	u8 **subbufs = kcalloc_node(writer->subbuf_count, sizeof(*subbufs), GFP_KERNEL, node);

	if (!subbufs)
		return -ENOMEM;
	for (u32 i = 0; i < writer->subbuf_count; i++) {
		subbufs[i] = block_allocate(wisp_subbuf_size(shape), node);
		if (!subbufs[i] || fatal_signal_pending(current)) {
			subbufs_free(subbufs, writer->subbuf_count, shape);
			return -ENOMEM;
		}
		cond_resched();
	}
	writer->open = subbufs[0];
	smp_store_release(&writer->subbufs, subbufs); /* Pairs with the load in data_at(). */
	return 0;
}

/* Runs before the CPU does, which stays offline if this fails: no probe meets a missing ring. */
static int prepare_cpu(unsigned int cpu, struct hlist_node *node)
{
	struct wisp_kernel_channel *channel =
		container_of(node, struct wisp_kernel_channel, hotplug);
	const struct wisp_geometry *shape = &channel->shape;
	struct wisp_writer *writers = per_cpu_ptr(channel->cpus, cpu)->writers;

	if (!writers->subbufs && !can_afford(shape, 1))
		return -ENOMEM;
	for (u32 level = 0; level < WISP_LEVELS; level++) {
		struct wisp_writer *writer = &writers[level];

		writer->ring = channel->controls[level * shape->cpus + cpu];
		writer->subbuf_count = wisp_subbufs_held(shape, level);
		if (channel->timers && !writer->hints)
			writer->hints =
				kvzalloc_node(sizeof(*writer->hints), GFP_KERNEL, cpu_to_node(cpu));
		if (channel->timers && !writer->hints)
			return -ENOMEM;
		if (!writer->subbufs && allocate_subbufs(writer, shape, cpu_to_node(cpu)))
			return -ENOMEM;
	}
	return 0;
}

/* For every CPU number, since the daemon looks at them all. */
static int allocate_controls(struct wisp_kernel_channel *channel)
{
	const struct wisp_geometry *shape = &channel->shape;

	channel->controls =
		kvcalloc(wisp_ring_total(shape), sizeof(*channel->controls), GFP_KERNEL);
	if (!channel->controls)
		return -ENOMEM;
	for (u32 ring = 0; ring < wisp_ring_total(shape); ring++) {
		unsigned int cpu = ring % shape->cpus;

		channel->controls[ring] =
			block_allocate(wisp_control_size(shape),
				       cpu_possible(cpu) ? cpu_to_node(cpu) : NUMA_NO_NODE);
		if (!channel->controls[ring])
			return -ENOMEM;
	}
	return 0;
}

static void release(struct wisp_kernel_channel *channel)
{
	const struct wisp_geometry *shape = &channel->shape;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct wisp_writer *writers = per_cpu_ptr(channel->cpus, cpu)->writers;

		for (struct wisp_writer *writer = writers; writer < writers + WISP_LEVELS;
		     writer++) {
			subbufs_free(writer->subbufs, writer->subbuf_count, shape);
			writer->subbufs = NULL;
			kvfree(writer->hints);
			writer->hints = NULL;
		}
	}
	for (u32 ring = 0; channel->controls && ring < wisp_ring_total(shape); ring++)
		block_free(channel->controls[ring], wisp_control_size(shape));
	kvfree(channel->controls);
	channel->controls = NULL;
}

int wisp_rings_allocate(struct wisp_kernel_channel *channel)
{
	int error;

	if (!can_afford(&channel->shape, num_online_cpus()))
		return -ENOMEM;
	error = allocate_controls(channel) ?:
			cpuhp_state_add_instance(hotplug_state, &channel->hotplug);
	if (error)
		release(channel);
	return error;
}

void wisp_rings_free(struct wisp_kernel_channel *channel)
{
	cpuhp_state_remove_instance_nocalls(hotplug_state, &channel->hotplug);
	release(channel);
}

/* @offset counts from the first ring's data. NULL where there is none. */
static void *data_at(const struct wisp_kernel_channel *channel, u64 offset)
{
	const struct wisp_geometry *shape = &channel->shape;
	u64 ring = offset / wisp_data_size(shape);
	const struct wisp_writer *writer;

	if (ring >= wisp_ring_total(shape) || !cpu_possible(ring % shape->cpus))
		return NULL;
	writer = &per_cpu_ptr(channel->cpus, ring % shape->cpus)->writers[ring / shape->cpus];
	if (!smp_load_acquire(&writer->subbufs))
		return NULL;
	return wisp_subbuf_at(writer, shape, offset) + offset % wisp_subbuf_size(shape);
}

static vm_fault_t fault(struct vm_fault *fault)
{
	const struct wisp_kernel_channel *channel = fault->vma->vm_private_data;
	u64 control = wisp_control_size(&channel->shape), offset = PFN_PHYS(fault->pgoff);
	u64 data = wisp_data_offset(&channel->shape, 0);
	void *address = offset < data ?
				(void *)channel->controls[offset / control] + offset % control :
				data_at(channel, offset - data);

	if (!address)
		return VM_FAULT_SIGBUS;
	fault->page = is_vmalloc_addr(address) ? vmalloc_to_page(address) : virt_to_page(address);
	get_page(fault->page);
	return 0;
}

int wisp_rings_map(struct wisp_kernel_channel *channel, struct vm_area_struct *area)
{
	static const struct vm_operations_struct operations = { .fault = fault };

	if (area->vm_pgoff || area->vm_end - area->vm_start != wisp_rings_size(&channel->shape) ||
	    !(area->vm_flags & VM_SHARED) || area->vm_flags & VM_EXEC)
		return -EINVAL;
	area->vm_ops = &operations;
	area->vm_private_data = channel;
	return 0;
}

int wisp_rings_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_BP_PREPARE_DYN, "wisp:rings", prepare_cpu, NULL);

	hotplug_state = state;
	return min(state, 0);
}

void wisp_rings_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
