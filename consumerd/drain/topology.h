/* SPDX-License-Identifier: MIT */
/*
 * The host's CPUs, read once from sysfs. They are divided into groups of a few neighbours, and one
 * thread drains the rings of each group. No group spans two NUMA nodes, unless there are more nodes
 * than groups.
 */
#ifndef WISP_CONSUMERD_DRAIN_TOPOLOGY_H
#define WISP_CONSUMERD_DRAIN_TOPOLOGY_H

#include "common/base/cpu_set.h"

#define NO_NODE (-1)

struct topology {
	u32 cpus;		 /* the highest possible number, plus one */
	struct cpu_set present;	 /* online or not */
	struct cpu_set isolated; /* by isolcpus= or nohz_full= */
	u32 nodes;		 /* that have CPUs */
	u32 groups;
	s16 node_of[WISP_CPUS_MAX];
	u8 group_of[WISP_CPUS_MAX];
};

const struct topology *topology(void);

struct cpu_set topology_group(u32 group);
/* All CPUs on the nodes of that group. */
struct cpu_set topology_neighbours(u32 group);

#endif
