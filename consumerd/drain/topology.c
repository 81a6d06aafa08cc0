// SPDX-License-Identifier: MIT
#include "consumerd/drain/topology.h"

#include <pthread.h>
#include <unistd.h>

#include "common/base/memory.h"

#define SYSTEM "/sys/devices/system"
#define GROUP_SIZE 8 /* unless that makes too many groups */

static struct topology machine;

static void read_cpus(void)
{
	struct cpu_set possible = {};

	cpu_set_read(SYSTEM "/cpu/possible", &possible);
	cpu_set_for_each(cpu, &possible)
		machine.cpus = cpu + 1;
	if (!machine.cpus)
		machine.cpus = min(max(sysconf(_SC_NPROCESSORS_CONF), 1), WISP_CPUS_MAX);
	cpu_set_read(SYSTEM "/cpu/present", &machine.present);
	if (!cpu_set_count(&machine.present))
		for (u32 cpu = 0; cpu < machine.cpus; cpu++)
			cpu_set_add(&machine.present, cpu);
	cpu_set_read(SYSTEM "/cpu/isolated", &machine.isolated);
	cpu_set_read(SYSTEM "/cpu/nohz_full", &machine.isolated);
}

/* Deals out the CPUs of one node in equal shares of at most @size, and returns the next group. */
static u32 deal(int node, u32 size, u32 group)
{
	u32 count = 0, dealt = 0, shares;

	for (u32 cpu = 0; cpu < machine.cpus; cpu++)
		count += machine.node_of[cpu] == node && cpu_set_has(&machine.present, cpu);
	shares = (count + size - 1) / size;
	for (u32 cpu = 0; cpu < machine.cpus; cpu++)
		if (machine.node_of[cpu] == node && cpu_set_has(&machine.present, cpu))
			machine.group_of[cpu] =
				(group + dealt++ * shares / count) % WISP_GROUPS_MAX;
	return group + shares;
}

/* A CPU that is offline belongs to no node, and one that is absent goes with the first group. */
static void read_topology(void)
{
	struct cpu_set nodes = {}; /* they are listed as CPUs are */
	u32 size = GROUP_SIZE;

	read_cpus();
	memset(machine.node_of, NO_NODE, sizeof(machine.node_of));
	cpu_set_read(SYSTEM "/node/has_cpu", &nodes);
	machine.nodes = cpu_set_count(&nodes);
	cpu_set_for_each(node, &nodes) {
		autofree char *path = string_printf(SYSTEM "/node/node%u/cpulist", node);
		struct cpu_set cpus = {};

		cpu_set_read(path, &cpus);
		cpu_set_for_each(cpu, &cpus)
			machine.node_of[cpu] = node;
	}
	do {
		machine.groups = 0;
		cpu_set_for_each(node, &nodes)
			machine.groups = deal(node, size, machine.groups);
		machine.groups = deal(NO_NODE, size, machine.groups);
	} while (machine.groups > WISP_GROUPS_MAX && (size *= 2) <= WISP_CPUS_MAX);
	machine.groups = min(max(machine.groups, 1), WISP_GROUPS_MAX);
}

const struct topology *topology(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_topology);
	return &machine;
}

struct cpu_set topology_group(u32 group)
{
	struct cpu_set cpus = {};

	for (u32 cpu = 0; cpu < topology()->cpus; cpu++)
		if (machine.group_of[cpu] == group)
			cpu_set_add(&cpus, cpu);
	return cpus;
}

struct cpu_set topology_neighbours(u32 group)
{
	struct cpu_set members = topology_group(group), nodes = {}, cpus = {};

	cpu_set_for_each(cpu, &members)
		if (machine.node_of[cpu] != NO_NODE)
			cpu_set_add(&nodes, machine.node_of[cpu]);
	for (u32 cpu = 0; cpu < machine.cpus; cpu++)
		if (cpu_set_has(&nodes, machine.node_of[cpu]))
			cpu_set_add(&cpus, cpu);
	return cpus;
}
