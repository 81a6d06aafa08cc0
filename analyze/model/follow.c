// SPDX-License-Identifier: MIT
/*
 * Whose kernel events were recorded: a command's family, those that a tracker matched, or
 * everybody. The others appear only where they met one of these, which says nothing about their own
 * time.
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
			process->followed_in = host->choice;
	}
}

void follow_schema(struct analysis *analysis, struct host *host, const struct schema *schema)
{
	const char *roots = schema_setting(schema, "followed_pid");

	mark_listed(analysis, host, schema_setting(schema, "tracer_pids"), true);
	if (!roots || host->follows_family)
		return;
	host->follows_family = host->follows_some = host->children_follow = true;
	mark_listed(analysis, host, roots, false);
}

void follow_tracker(struct analysis *analysis, struct host *host, const struct period *period)
{
	const json_t *pid;
	size_t i;

	if (!period->tracker && host->follows_family)
		return;
	host->choice++;
	host->follows_some = period->tracker;
	host->children_follow = period->has_children;
	json_array_foreach(period->processes, i, pid)
		process_get(analysis, host, host->daemon_namespace, json_integer_value(pid))
			->followed_in = host->choice;
}

/* A process that was running brings the descendants that it had. */
void follow_end_of_dump(void *state, const struct hit *hit)
{
	struct analysis *analysis = state;

	if (!hit->host->follows_family || *hit->memo)
		return;
	*hit->memo = analysis;
	vector_for_each(thread, &analysis->threads.all) {
		const struct process *elder = (*thread)->process;

		for (int i = 0; elder && !elder->followed_in && !elder->is_tracer; i++)
			elder = i < GENERATIONS_MAX ? elder->parent : NULL;
		if (elder && elder->followed_in && (*thread)->host == hit->host)
			thread_follow(*thread);
	}
}
