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

static void derive_disk(struct disk_row *disk)
{
	double requests = disk->reads + disk->writes;

	if (disk->busy > 100)
		disk->busy = 100;
	disk->queue = disk->weighted / 100;
	disk->await = requests ? (disk->reading + disk->writing) / 100 / requests : 0;
}

static void derive_filesystem(struct filesystem_row *filesystem)
{
	double taken = filesystem->size - filesystem->free;

	filesystem->used = share(taken, taken + filesystem->available);
	filesystem->inodes_used =
		share(filesystem->inodes - filesystem->inodes_free, filesystem->inodes);
}

static void derive_cgroup(struct cgroup_row *cgroup)
{
	cgroup->cpu_used = cgroup->cpu / cgroup->cpu_limit;
	cgroup->throttled = share(cgroup->throttles, cgroup->periods);
	cgroup->memory_used = share(cgroup->memory - OR_ZERO(cgroup->cache), cgroup->memory_limit);
	cgroup->tasks_used = share(cgroup->tasks, cgroup->tasks_limit);
}

void counter_derive(enum counter_group_id group, void *figures)
{
	union any_row *row = figures;

	switch (group) {
	case COUNTERS_cpu:
		scale_cpu_times(group, row, ALL(&row->cpu));
		row->cpu.busy = BUSY(&row->cpu);
		break;
	case COUNTERS_core:
		scale_cpu_times(group, row, ALL(&row->core));
		row->core.busy = BUSY(&row->core);
		break;
	case COUNTERS_hardware:
		row->hardware.ipc = row->hardware.instructions / row->hardware.cycles;
		break;
	case COUNTERS_memory:
		row->memory.used =
			share(row->memory.size - row->memory.available, row->memory.size);
		break;
	case COUNTERS_swap:
		row->swap.used = share(row->swap.size - row->swap.free, row->swap.size);
		break;
	case COUNTERS_disk:
		derive_disk(figures);
		break;
	case COUNTERS_filesystem:
		derive_filesystem(figures);
		break;
	case COUNTERS_network:
		row->network.used =
			share(fmax(row->network.received, row->network.sent), row->network.speed);
		break;
	case COUNTERS_tcp:
		row->tcp.retransmitted =
			share(row->tcp.retransmits, row->tcp.retransmits + row->tcp.segments_out);
		break;
	case COUNTERS_limits:
		row->limits.files_used = share(row->limits.files, row->limits.files_limit);
		row->limits.tasks_used = share(row->limits.tasks, row->limits.tasks_limit);
		row->limits.flows_used = share(row->limits.flows, row->limits.flows_limit);
		break;
	case COUNTERS_cgroup:
		derive_cgroup(figures);
		break;
	case COUNTERS_process:
		row->process.files_used = share(row->process.files, row->process.files_limit);
		break;
	default:
		break;
	}
}

static bool is_active(enum counter_group_id group, const union any_row *row)
{
	switch (group) {
	case COUNTERS_interrupt:
		return row->interrupt.served > 0;
	case COUNTERS_socket:
		return row->socket.retransmits > 0 || row->socket.backlog > 0;
	case COUNTERS_cgroup:
		return row->cgroup.cpu > 0 || isfinite(row->cgroup.cpu_limit) ||
		       isfinite(row->cgroup.memory_limit) || row->cgroup.tasks_used >= 50;
	case COUNTERS_process:
		return row->process.cpu > 0 || row->process.blocked > 0 ||
		       row->process.resident >= LARGE_PROCESS || row->process.files_used >= 50;
	case COUNTERS_thread:
		return row->thread.cpu > 0;
	default:
		return true;
	}
}

bool counter_group_is_sparse(enum counter_group_id group)
{
	return counter_groups[group].flags & (GROUP_SPARSE | GROUP_TRANSIENT);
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
			if (every_row || is_active(group, (void *)row))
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
