// SPDX-License-Identifier: MIT
#include "monitor/check/resources.h"

#include "monitor/rows.h"

const char *const aspect_names[ASPECT_COUNT] = { "utilisation", "saturation", "errors" };

/* An aspect is a figure and, where it is known, a second one. */
struct aspect_format {
	enum counter_id counter;
	const char *format;
	enum counter_id second;
	const char *second_format;
};

/* Whether the resource whose first counter is @first exists, or is of interest, in this row. */
static bool applies(enum counter_id first, const union any_row *row)
{
	switch (first) {
	case COUNTER_hardware_ipc:
		return row->hardware.cycles > 0;
	case COUNTER_swap_used:
		return row->swap.size != 0;
	case COUNTER_cgroup_cpu_used:
		return isfinite(row->cgroup.cpu_limit);
	case COUNTER_cgroup_memory_used:
		return isfinite(row->cgroup.memory_limit);
	case COUNTER_cgroup_tasks_used:
		/* systemd gives every service a limit, so only those that come near it count. */
		return row->cgroup.tasks_used >= (row->cgroup.encloses > 0 ? 1 : 50);
	default:
		return true;
	}
}

/* The rows of a kind are those of its first counter's group. */
static const struct resource_kind {
	const char *name;
	struct aspect_format aspects[ASPECT_COUNT];
} kinds[] = {
	{ "cpus",
	  { { COUNTER_cpu_busy, "%s busy", COUNTER_cpu_system, ", %s in the kernel" },
	    { COUNTER_sched_runnable, "%s runnable", COUNTER_pressure_cpu_some, ", %s stalled" },
	    { COUNTER_cpu_machine_checks, "%s" } } },
	{ "cpu",
	  { { COUNTER_core_busy, "%s busy", COUNTER_core_steal, ", %s stolen" },
	    { COUNTER_core_wait, "%s waiting" } } },
	{ "pipeline",
	  { { COUNTER_hardware_ipc, "%s instructions a cycle" },
	    { COUNTER_hardware_cache_misses, "%s cache misses" } } },
	{ "memory",
	  { { COUNTER_memory_used, "%s", COUNTER_memory_size, " of %s" },
	    { COUNTER_pressure_memory_some, "%s stalled", COUNTER_paging_direct_scans,
	      ", %s scanned" },
	    { COUNTER_paging_oom_kills, "%s killed" } } },
	{ "swap",
	  { { COUNTER_swap_used, "%s", COUNTER_swap_size, " of %s" },
	    { COUNTER_swap_in, "%s in", COUNTER_swap_out, ", %s out" } } },
	{ "disk",
	  { { COUNTER_disk_busy, "%s busy", COUNTER_disk_written, ", %s written" },
	    { COUNTER_disk_queue, "%s queued", COUNTER_disk_await, ", %s each" },
	    { COUNTER_disk_errors, "%s" } } },
	{ "filesystem",
	  { { COUNTER_filesystem_used, "%s", COUNTER_filesystem_size, " of %s" },
	    { COUNTER_filesystem_inodes_used, "%s of inodes" },
	    { COUNTER_filesystem_errors, "%s" } } },
	{ "network",
	  { { COUNTER_network_received, "%s in", COUNTER_network_sent, ", %s out" },
	    { COUNTER_network_drops, "%s dropped", COUNTER_network_used, ", %s of link" },
	    { COUNTER_network_errors, "%s" } } },
	{ "tcp",
	  { { COUNTER_tcp_established, "%s open", COUNTER_tcp_segments_out, ", %s segments out" },
	    { COUNTER_tcp_retransmitted, "%s resent", COUNTER_tcp_overflows, ", %s overflows" },
	    { COUNTER_tcp_errors, "%s" } } },
	{ "open files", { { COUNTER_limits_files_used, "%s", COUNTER_limits_files, " (%s)" } } },
	{ "pids", { { COUNTER_limits_tasks_used, "%s", COUNTER_limits_tasks_limit, " of %s" } } },
	{ "cgroup cpu",
	  { { COUNTER_cgroup_cpu_used, "%s", COUNTER_cgroup_cpu_limit, " of %s CPUs" },
	    { COUNTER_cgroup_throttled, "%s throttled", COUNTER_cgroup_cpu_stall,
	      ", %s stalled" } } },
	{ "cgroup memory",
	  { { COUNTER_cgroup_memory_used, "%s", COUNTER_cgroup_memory_limit, " of %s" },
	    { COUNTER_cgroup_limit_hits, "%s at limit", COUNTER_cgroup_memory_stall,
	      ", %s stalled" },
	    { COUNTER_cgroup_oom_kills, "%s killed" } } },
	{ "cgroup pids",
	  { { COUNTER_cgroup_tasks_used, "%s", COUNTER_cgroup_tasks_limit, " of %s" },
	    {},
	    { COUNTER_cgroup_refused_forks, "%s refused" } } },
	{ "kernel log",
	  { { COUNTER_kernel_messages, "%s messages" }, {}, { COUNTER_kernel_errors, "%s" } } },
};

static void note_unknown(struct survey *survey, const struct counter_sample *figures,
			 const struct counter *counter)
{
	const char *reason = counter_reason(figures, counter);

	vector_for_each(unknown, &survey->unknowns)
		if (unknown->counter->group == counter->group &&
		    string_is(unknown->reason, reason) &&
		    (unknown->counter == counter || counter_is_derived(counter) ||
		     unknown->counter == counter_first(counter->group)))
			return;
	*vector_add(&survey->unknowns) = (struct unknown){ counter, reason };
}

static void format_aspect(char *text, size_t size, const struct aspect_format *format,
			  double figure, double second)
{
	size_t length;

	snprintf(text, size, isnan(figure) ? "%s" : format->format,
		 counter_show(counter_catalog[format->counter].kind, figure).text);
	length = strlen(text);
	if (!isnan(figure) && !isnan(second))
		snprintf(text + length, size - length, format->second_format,
			 counter_show(counter_catalog[format->second].kind, second).text);
}

static void add_resource(struct survey *survey, const struct counter_sample *figures,
			 const struct resource_kind *kind, const void *row, size_t place)
{
	enum counter_group_id group = counter_catalog[kind->aspects[0].counter].group;
	struct resource *resource = vector_add(&survey->resources);

	*resource = (struct resource){ kind->name, row_key_label(group, row), place };
	for (int i = 0; i < ASPECT_COUNT; i++) {
		const struct aspect_format *format = &kind->aspects[i];
		typeof(resource->aspects[0]) *aspect = &resource->aspects[i];

		if (!format->counter)
			continue;
		aspect->counter = &counter_catalog[format->counter];
		aspect->figure = counter_near(figures, group, row, format->counter);
		format_aspect(aspect->text, sizeof(aspect->text), format, aspect->figure,
			      format->second ? counter_near(figures, group, row, format->second) :
					       NAN);
		if (isnan(aspect->figure))
			note_unknown(survey, figures, aspect->counter);
	}
}

struct survey survey_of(const struct counter_sample *figures)
{
	struct survey survey = {};

	for (int id = COUNTER_NONE + 1; id < COUNTER_COUNT; id++)
		if (figures->reasons[id])
			note_unknown(&survey, figures, &counter_catalog[id]);
	for (const struct resource_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		autofree const void **rows =
			counter_rows_by(figures, &counter_catalog[kind->aspects[0].counter]);
		size_t place = 0;

		for (size_t i = 0; rows[i]; i++)
			if (applies(kind->aspects[0].counter, rows[i]))
				add_resource(&survey, figures, kind, rows[i], place++);
	}
	return survey;
}

void survey_free(struct survey *survey)
{
	free(survey->resources.items);
	free(survey->unknowns.items);
}

struct counter_name unknown_name(const struct unknown *unknown)
{
	const struct counter *counter = unknown->counter;
	bool whole = counter == counter_first(counter->group);
	struct counter_name name;

	snprintf(name.text, sizeof(name.text), "%s%s%s", counter_groups[counter->group].name,
		 whole ? "" : ".", whole ? "" : counter->name);
	return name;
}
