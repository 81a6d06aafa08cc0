// SPDX-License-Identifier: MIT
#include "monitor/sampler/figures.h"

#define LARGE_PROCESS (32 * MIB)

double counter_growth(enum counter_kind kind, double before, double after)
{
	double wrap = kind == KIND_EVENTS32 ? 0x1p32 : kind == KIND_TIME32 ? 0x1p32 / 1000 : 0;
	double growth = after - before;

	if (!(growth < 0))
		return growth;
	if (kind == KIND_CPU_TIME)
		return 0;
	/* After a wrap the growth modulo the range is small. Anything else is a reset. */
	growth += wrap;
	return growth >= 0 && growth < wrap / 4 ? growth : NAN;
}

/* 0 out of 0 is 0%, while a share of an unknown value stays unknown. */
static double share(double part, double whole)
{
	return part == 0 && whole == 0 ? 0 : 100 * part / whole;
}

/* Ticks are sampled, so a CPU's times add up to the interval only roughly. Scale them to it. */
static void scale_cpu_times(enum counter_group_id group, void *row, double all)
{
	counter_for_each(counter, group)
		if (counter->kind == KIND_CPU_TIME)
			*counter_place(row, counter) *= 100 / all;
}

/* Old kernels lack the later columns, and count that time in the earlier ones. */
#define OR_ZERO(value) fmax(value, 0)
#define BUSY(times)                                                                \
	((times)->user + (times)->nice + (times)->system + OR_ZERO((times)->irq) + \
	 OR_ZERO((times)->softirq) + OR_ZERO((times)->steal))
#define ALL(times) (BUSY(times) + (times)->idle + OR_ZERO((times)->iowait))

static void derive_cpu(void *row)
{
	struct cpu_row *cpu = row;

	scale_cpu_times(COUNTERS_cpu, cpu, ALL(cpu));
	cpu->busy = BUSY(cpu);
}

static void derive_core(void *row)
{
	struct core_row *core = row;

	scale_cpu_times(COUNTERS_core, core, ALL(core));
	core->busy = BUSY(core);
}

static void derive_hardware(void *row)
{
	struct hardware_row *hardware = row;

	hardware->ipc = hardware->instructions / hardware->cycles;
}

static void derive_memory(void *row)
{
	struct memory_row *memory = row;

	memory->used = share(memory->size - memory->available, memory->size);
}

static void derive_swap(void *row)
{
	struct swap_row *swap = row;

	swap->used = share(swap->size - swap->free, swap->size);
}

static void derive_disk(void *row)
{
	struct disk_row *disk = row;
	double requests = disk->reads + disk->writes;

	if (disk->busy > 100)
		disk->busy = 100;
	disk->queue = disk->weighted / 100;
	disk->await = requests ? (disk->reading + disk->writing) / 100 / requests : 0;
}

static void derive_filesystem(void *row)
{
	struct filesystem_row *filesystem = row;
	double taken = filesystem->size - filesystem->free;

	filesystem->used = share(taken, taken + filesystem->available);
	filesystem->inodes_used =
		share(filesystem->inodes - filesystem->inodes_free, filesystem->inodes);
}

static void derive_network(void *row)
{
	struct network_row *network = row;

	network->used = share(fmax(network->received, network->sent), network->speed);
}

static void derive_tcp(void *row)
{
	struct tcp_row *tcp = row;

	tcp->retransmitted = share(tcp->retransmits, tcp->retransmits + tcp->segments_out);
}

static void derive_limits(void *row)
{
	struct limits_row *limits = row;

	limits->files_used = share(limits->files, limits->files_limit);
	limits->tasks_used = share(limits->tasks, limits->tasks_limit);
	limits->flows_used = share(limits->flows, limits->flows_limit);
}

static void derive_cgroup(void *row)
{
	struct cgroup_row *cgroup = row;

	cgroup->cpu_used = cgroup->cpu / cgroup->cpu_limit;
	cgroup->throttled = share(cgroup->throttles, cgroup->periods);
	cgroup->memory_used = share(cgroup->memory - OR_ZERO(cgroup->cache), cgroup->memory_limit);
	cgroup->tasks_used = share(cgroup->tasks, cgroup->tasks_limit);
}

static void derive_process(void *row)
{
	struct process_row *process = row;

	process->files_used = share(process->files, process->files_limit);
}

static bool interrupt_is_active(const void *row)
{
	return ((const struct interrupt_row *)row)->served > 0;
}

static bool socket_is_active(const void *row)
{
	const struct socket_row *socket = row;

	return socket->retransmits > 0 || socket->backlog > 0;
}

static bool cgroup_is_active(const void *row)
{
	const struct cgroup_row *cgroup = row;

	return cgroup->cpu > 0 || isfinite(cgroup->cpu_limit) || isfinite(cgroup->memory_limit) ||
	       cgroup->tasks_used >= 50;
}

static bool process_is_active(const void *row)
{
	const struct process_row *process = row;

	return process->cpu > 0 || process->blocked > 0 || process->resident >= LARGE_PROCESS ||
	       process->files_used >= 50;
}

static bool thread_is_active(const void *row)
{
	return ((const struct thread_row *)row)->cpu > 0;
}

static const struct {
	void (*derive)(void *row);
	bool (*is_active)(const void *row);
} rules[COUNTER_GROUP_COUNT] = {
	[COUNTERS_cpu] = { derive_cpu },
	[COUNTERS_core] = { derive_core },
	[COUNTERS_hardware] = { derive_hardware },
	[COUNTERS_interrupt] = { NULL, interrupt_is_active },
	[COUNTERS_memory] = { derive_memory },
	[COUNTERS_swap] = { derive_swap },
	[COUNTERS_disk] = { derive_disk },
	[COUNTERS_filesystem] = { derive_filesystem },
	[COUNTERS_network] = { derive_network },
	[COUNTERS_tcp] = { derive_tcp },
	[COUNTERS_socket] = { NULL, socket_is_active },
	[COUNTERS_limits] = { derive_limits },
	[COUNTERS_cgroup] = { derive_cgroup, cgroup_is_active },
	[COUNTERS_process] = { derive_process, process_is_active },
	[COUNTERS_thread] = { NULL, thread_is_active },
};

void counter_derive(enum counter_group_id group, void *row)
{
	if (rules[group].derive)
		rules[group].derive(row);
}

bool counter_group_is_sparse(enum counter_group_id group)
{
	return rules[group].is_active || counter_groups[group].flags & GROUP_TRANSIENT;
}

static void turn_into_rates(enum counter_group_id group, struct counter_row *row,
			    const struct counter_row *earlier, double seconds)
{
	if (earlier && earlier->identity != row->identity)
		earlier = NULL;
	if (earlier && row->time)
		seconds = (double)(row->time - earlier->time) / SECOND;
	counter_for_each(counter, group) {
		double *value, start;

		if (!counter_is_total(counter))
			continue;
		value = counter_place(row, counter);
		start = earlier ? counter_value(earlier, counter) : row->fresh ? 0 : NAN;
		*value = counter_growth(counter->kind, start, *value) / seconds;
		if (counter->kind >= KIND_TIME)
			*value *= 100;
	}
}

struct counter_sample *counter_figures(const struct counter_sample *before,
				       const struct counter_sample *after, bool every_row)
{
	struct counter_sample *figures = counter_sample_new();
	double seconds = (double)(after->boot_time - before->boot_time) / SECOND;

	for (enum counter_group_id group = 0; group < COUNTER_GROUP_COUNT; group++) {
		autofree struct counter_row *row = zalloc(counter_groups[group].row_size);

		for (size_t i = 0; i < after->tables[group].rows.count; i++) {
			memcpy(row, after->tables[group].rows.items[i],
			       counter_groups[group].row_size);
			turn_into_rates(group, row, counter_row_match(before, group, row->key),
					seconds);
			counter_derive(group, row);
			if (every_row || !rules[group].is_active || rules[group].is_active(row))
				counter_row_copy(figures, group, row);
		}
	}
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		figures->reasons[counter] = string_copy(after->reasons[counter]);
	figures->boot_time = after->boot_time;
	figures->wall_time = after->wall_time;
	row_of(figures, sample)->interval = seconds;
	return figures;
}
