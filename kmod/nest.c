// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/slab.h>
#include <linux/topology.h>

#include "kmod/channel.h"
#include "kmod/nest.h"

DEFINE_PER_CPU(struct wisp_nest *, wisp_free_nest);

int wisp_nests_init(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		for (int level = WISP_LEVELS - 1; level >= 0; level--) {
			struct wisp_nest *nest =
				kvzalloc_node(sizeof(*nest), GFP_KERNEL, cpu_to_node(cpu));

			if (!nest) {
				wisp_nests_exit();
				return -ENOMEM;
			}
			nest->lane_offset = (level * nr_cpu_ids + cpu) * sizeof(struct wisp_lane);
			nest->deeper = per_cpu(wisp_free_nest, cpu);
			per_cpu(wisp_free_nest, cpu) = nest;
		}
	}
	return 0;
}

void wisp_nests_exit(void)
{
	struct wisp_nest *nest, *deeper;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		for (nest = per_cpu(wisp_free_nest, cpu); nest; nest = deeper) {
			deeper = nest->deeper;
			kvfree(nest);
		}
	}
}
