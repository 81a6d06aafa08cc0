// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/cpuhotplug.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/topology.h>

#include "kmod/channel.h"
#include "kmod/nest.h"

DEFINE_PER_CPU(struct wisp_nest *, wisp_free_nest);

static enum cpuhp_state hotplug_state;

/* They stay when the CPU goes offline, since it runs probes almost to the end. */
static int prepare_cpu(unsigned int cpu)
{
	struct wisp_nest *nests;

	if (per_cpu(wisp_free_nest, cpu))
		return 0;
	/* Whole pages, so that no two CPUs' nests share a cache line. */
	nests = kvzalloc_node(PAGE_ALIGN(WISP_LEVELS * sizeof(*nests)), GFP_KERNEL,
			      cpu_to_node(cpu));
	if (!nests)
		return -ENOMEM;
	for (int level = 0; level < WISP_LEVELS; level++) {
		nests[level].lane_offset = offsetof(struct wisp_cpu, lanes[level]);
		nests[level].deeper = level + 1 < WISP_LEVELS ? &nests[level + 1] : NULL;
	}
	per_cpu(wisp_free_nest, cpu) = nests;
	return 0;
}

static void free_all(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		kvfree(per_cpu(wisp_free_nest, cpu));
}

int wisp_nests_init(void)
{
	int state = cpuhp_setup_state(CPUHP_BP_PREPARE_DYN, "wisp:nests", prepare_cpu, NULL);

	if (state < 0)
		free_all();
	hotplug_state = state;
	return min(state, 0);
}

void wisp_nests_exit(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
	free_all();
}
