// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/cpuhotplug.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/topology.h>

#include "kmod/channel.h"
#include "kmod/scratch.h"

DEFINE_PER_CPU(struct wisp_scratch *, wisp_free_scratch);

static enum cpuhp_state hotplug_state;

/* They stay when the CPU goes offline, since it runs probes almost to the end. */
static int prepare_cpu(unsigned int cpu)
{
	struct wisp_scratch *levels;

	if (per_cpu(wisp_free_scratch, cpu))
		return 0;
	/* Whole pages, so that no two CPUs share a cache line. */
	levels = kvzalloc_node(PAGE_ALIGN(WISP_LEVELS * sizeof(*levels)), GFP_KERNEL,
			       cpu_to_node(cpu));
	if (!levels)
		return -ENOMEM;
	for (int level = 0; level < WISP_LEVELS; level++) {
		levels[level].writer_offset = offsetof(struct wisp_cpu, writers[level]);
		levels[level].deeper = level + 1 < WISP_LEVELS ? &levels[level + 1] : NULL;
	}
	per_cpu(wisp_free_scratch, cpu) = levels;
	return 0;
}

static void free_all(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		kvfree(per_cpu(wisp_free_scratch, cpu));
}

int wisp_scratch_init(void)
{
	int state = cpuhp_setup_state(CPUHP_BP_PREPARE_DYN, "wisp:scratch", prepare_cpu, NULL);

	if (state < 0)
		free_all();
	hotplug_state = state;
	return min(state, 0);
}

void wisp_scratch_exit(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
	free_all();
}
