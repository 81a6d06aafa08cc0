// SPDX-License-Identifier: MIT
/*
 * Works out which processes were traced: a command and its descendants, those that a tracker
 * matched, those in a cgroup (cgroups.c), or all. Others appear only in events that also involve a
 * traced thread, such as a context switch, so the trace does not show how they spent their time.
 */
#include "analyze/model/analysis.h"

#define GENERATIONS_MAX 256

static void mark_listed(struct analysis *analysis, struct host *host, const char *pids,
			bool is_tracer)
{
	for (char *rest; pids && *pids; pids = rest + !!*rest) {
		u32 pid = strtoul(pids, &rest, 10);
		struct process *process = process_get(analysis, host, host->daemon_namespace, pid);

		if (is_tracer)
			process->is_tracer = true;
		else
			process->traced_in = host->traced_generation;
	}
}

void traced_from_schema(struct analysis *analysis, struct host *host, const struct schema *schema)
{
	const char *roots = schema_setting(schema, "followed_pid");

	mark_listed(analysis, host, schema_setting(schema, "tracer_pids"), true);
	if (!roots || host->traces_process_tree)
		return;
	host->traces_process_tree = host->traces_subset = host->traces_children = true;
	mark_listed(analysis, host, roots, false);
}

void traced_from_tracker(struct analysis *analysis, struct host *host, const struct period *period)
{
	const json_t *pid;
	size_t i;

	if (!period->tracker && (host->traces_process_tree || host->followed_cgroup))
		return;
	host->traced_generation++;
	host->traces_subset = period->tracker;
	host->traces_children = period->has_children;
	json_array_foreach(period->processes, i, pid)
		process_get(analysis, host, host->daemon_namespace, json_integer_value(pid))
			->traced_in = host->traced_generation;
}

/* After the state dump, marks the existing descendants of an attached process as traced. */
void traced_add_descendants(void *state, const struct hit *hit)
{
	struct analysis *analysis = state;

	if (!hit->host->traces_process_tree || *hit->class_data)
		return;
	*hit->class_data = analysis;
	vector_for_each(thread, &analysis->threads.all) {
		const struct process *ancestor = (*thread)->process;

		for (int i = 0; ancestor && !ancestor->traced_in && !ancestor->is_tracer; i++)
			ancestor = i < GENERATIONS_MAX ? ancestor->parent : NULL;
		if (ancestor && ancestor->traced_in && (*thread)->host == hit->host)
			thread_mark_traced(*thread);
	}
}
