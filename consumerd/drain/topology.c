// SPDX-License-Identifier: MIT
#include "consumerd/drain/topology.h"

#include <pthread.h>
#include <unistd.h>

#include "common/base/memory.h"

#define SYSTEM "/sys/devices/system"
#define GROUP_SIZE 8 /* unless that makes too many groups, or too few */
#define GROUPS_MIN 4 /* so that one slow write, or one busy CPU, does not hold up every ring */

static struct topology host;

static void read_cpus(void)
{
	struct cpu_set possible = {};

	cpu_set_read(SYSTEM "/cpu/possible", &possible);
	cpu_set_for_each(cpu, &possible)
		host.cpus = cpu + 1;
	if (!host.cpus)
		host.cpus = min(max(sysconf(_SC_NPROCESSORS_CONF), 1), WISP_CPUS_MAX);
	cpu_set_read(SYSTEM "/cpu/present", &host.present);
	if (!cpu_set_count(&host.present))
		for (u32 cpu = 0; cpu < host.cpus; cpu++)
			cpu_set_add(&host.present, cpu);
	cpu_set_read(SYSTEM "/cpu/isolated", &host.isolated);
	cpu_set_read(SYSTEM "/cpu/nohz_full", &host.isolated);
}

/* Divides one node's CPUs into equal groups of at most @size, and returns the next group. */
static u32 assign_groups(int node, u32 size, u32 group)
{
	u32 count = 0, assigned = 0, shares;

	for (u32 cpu = 0; cpu < host.cpus; cpu++)
		count += host.node_of[cpu] == node && cpu_set_has(&host.present, cpu);
	shares = (count + size - 1) / size;
	for (u32 cpu = 0; cpu < host.cpus; cpu++)
		if (host.node_of[cpu] == node && cpu_set_has(&host.present, cpu))
			host.group_of[cpu] =
				(group + assigned++ * shares / count) % WISP_GROUPS_MAX;
	return group + shares;
}

/* A CPU that is offline belongs to no node, and one that is absent goes with the first group. */
static void read_topology(void)
{
	struct cpu_set nodes = {}; /* they are listed as CPUs are */
	u32 size;

	read_cpus();
	size = min(max(cpu_set_count(&host.present) / GROUPS_MIN, 1), GROUP_SIZE);
	memset(host.node_of, NO_NODE, sizeof(host.node_of));
	cpu_set_read(SYSTEM "/node/has_cpu", &nodes);
	host.nodes = cpu_set_count(&nodes);
	cpu_set_for_each(node, &nodes) {
		autofree char *path = string_printf(SYSTEM "/node/node%u/cpulist", node);
		struct cpu_set cpus = {};

		cpu_set_read(path, &cpus);
		cpu_set_for_each(cpu, &cpus)
			host.node_of[cpu] = node;
	}
	do {
		host.groups = 0;
		cpu_set_for_each(node, &nodes)
			host.groups = assign_groups(node, size, host.groups);
		host.groups = assign_groups(NO_NODE, size, host.groups);
	} while (host.groups > WISP_GROUPS_MAX && (size *= 2) <= WISP_CPUS_MAX);
	host.groups = min(max(host.groups, 1), WISP_GROUPS_MAX);
}

const struct topology *topology(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_topology);
	return &host;
}

struct cpu_set topology_group(u32 group)
{
	struct cpu_set cpus = {};

	for (u32 cpu = 0; cpu < topology()->cpus; cpu++)
		if (host.group_of[cpu] == group)
			cpu_set_add(&cpus, cpu);
	return cpus;
}

struct cpu_set topology_neighbours(u32 group)
{
	struct cpu_set members = topology_group(group), nodes = {}, cpus = {};

	cpu_set_for_each(cpu, &members)
		if (host.node_of[cpu] != NO_NODE)
			cpu_set_add(&nodes, host.node_of[cpu]);
	for (u32 cpu = 0; cpu < host.cpus; cpu++)
		if (cpu_set_has(&nodes, host.node_of[cpu]))
			cpu_set_add(&cpus, cpu);
	return cpus;
}
