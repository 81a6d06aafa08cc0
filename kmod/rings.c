// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/cpuhotplug.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "core/ring_write.h"
#include "kmod/rings.h"

/* A size that the machine cannot give is an error for the daemon, not work for the OOM killer. */
#define RING_MEMORY (GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

static_assert(PAGE_SIZE == WISP_RING_ALIGN, "rings are laid out in pages of 4 KiB");

static enum cpuhp_state hotplug_state;

static int fill(struct wisp_channel *channel, u64 offset, u64 size, unsigned int cpu)
{
	struct page **page = channel->pages + PFN_DOWN(offset), **end = page + PFN_DOWN(size);

	for (; page < end; page++) {
		if (!*page)
			WRITE_ONCE(*page, alloc_pages_node(cpu_to_node(cpu), RING_MEMORY, 0));
		if (!*page || fatal_signal_pending(current))
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

static void *view(struct wisp_channel *channel, u64 offset, u64 size)
{
	return vmap(channel->pages + PFN_DOWN(offset), PFN_DOWN(size), VM_MAP, PAGE_KERNEL);
}

/* Runs before the CPU does, which stays offline if this fails: no probe meets a missing ring. */
static int prepare_cpu(unsigned int cpu, struct hlist_node *node)
{
	struct wisp_channel *channel = container_of(node, struct wisp_channel, hotplug);
	const struct wisp_geometry *shape = &channel->shape;

	for (u32 ring = cpu; ring < wisp_ring_total(shape); ring += shape->cpus) {
		struct wisp_lane *lane = &channel->lanes[ring];
		u64 offset = wisp_data_offset(shape, ring);

		if (!lane->data && !fill(channel, offset, wisp_data_size(shape), cpu))
			lane->data = view(channel, offset, wisp_data_size(shape));
		if (!lane->data)
			return -ENOMEM;
	}
	return 0;
}

static int allocate_controls(struct wisp_channel *channel)
{
	const struct wisp_geometry *shape = &channel->shape;
	u32 total = wisp_ring_total(shape);

	for (u32 ring = 0; ring < total; ring++) {
		unsigned int cpu = ring % shape->cpus;

		if (fill(channel, wisp_control_offset(shape, ring), wisp_control_size(shape),
			 cpu_possible(cpu) ? cpu : raw_smp_processor_id()))
			return -ENOMEM;
	}
	channel->controls = view(channel, 0, wisp_control_offset(shape, total));
	if (!channel->controls)
		return -ENOMEM;
	for (u32 ring = 0; ring < total; ring++)
		channel->lanes[ring].ring = channel->controls + wisp_control_offset(shape, ring);
	return 0;
}

static void release(struct wisp_channel *channel)
{
	const struct wisp_geometry *shape = &channel->shape;

	for (u32 ring = 0; channel->lanes && ring < wisp_ring_total(shape); ring++)
		vunmap(channel->lanes[ring].data);
	vunmap(channel->controls);
	for (u64 page = 0; channel->pages && page < PFN_DOWN(wisp_rings_size(shape)); page++) {
		if (channel->pages[page])
			put_page(channel->pages[page]);
		cond_resched();
	}
	vfree(channel->pages);
	kvfree(channel->lanes);
	channel->controls = NULL;
	channel->pages = NULL;
	channel->lanes = NULL;
}

int wisp_rings_allocate(struct wisp_channel *channel)
{
	const struct wisp_geometry *shape = &channel->shape;
	u64 wanted = PFN_DOWN(wisp_data_size(shape)) * shape->levels * num_online_cpus();
	int error = -ENOMEM;

	if (wanted > si_mem_available() / 4 * 3)
		return -ENOMEM;
	channel->pages = vzalloc(PFN_DOWN(wisp_rings_size(shape)) * sizeof(struct page *));
	channel->lanes = kvcalloc(wisp_ring_total(shape), sizeof(struct wisp_lane), GFP_KERNEL);
	if (channel->pages && channel->lanes)
		error = allocate_controls(channel);
	if (!error)
		error = cpuhp_state_add_instance(hotplug_state, &channel->hotplug);
	if (error)
		release(channel);
	return error;
}

void wisp_rings_free(struct wisp_channel *channel)
{
	cpuhp_state_remove_instance_nocalls(hotplug_state, &channel->hotplug);
	release(channel);
}

static vm_fault_t fault(struct vm_fault *fault)
{
	struct wisp_channel *channel = fault->vma->vm_private_data;

	if (fault->pgoff >= PFN_DOWN(wisp_rings_size(&channel->shape)))
		return VM_FAULT_SIGBUS;
	fault->page = READ_ONCE(channel->pages[fault->pgoff]);
	if (!fault->page)
		return VM_FAULT_SIGBUS;
	get_page(fault->page);
	return 0;
}

int wisp_rings_map(struct wisp_channel *channel, struct vm_area_struct *area)
{
	static const struct vm_operations_struct operations = { .fault = fault };

	if (area->vm_pgoff || area->vm_end - area->vm_start != wisp_rings_size(&channel->shape) ||
	    !(area->vm_flags & VM_SHARED) || area->vm_flags & VM_EXEC)
		return -EINVAL;
	area->vm_ops = &operations;
	area->vm_private_data = channel;
	return 0;
}

bool wisp_rings_have_sealed(const struct wisp_channel *channel)
{
	u32 shift = channel->shape.subbuf_shift;

	for (u32 number = 0; number < wisp_ring_total(&channel->shape); number++) {
		struct wisp_ring *ring = channel->lanes[number].ring;
		struct wisp_plan plan;

		wisp_plan_load(&plan, ring);
		if (plan.last.head >> shift > READ_ONCE(ring->tail) >> shift)
			return true;
	}
	return false;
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
