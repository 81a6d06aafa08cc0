// SPDX-License-Identifier: MIT
/* `syscalls`: counts, errors and latency. A call counts when it returns, as in strace -c. */
#include "analyze/model/files.h"
#include "analyze/report.h"

struct syscall_usage {
	struct histogram times;
	u64 errors;
	const char *call;
	const char *error;
	const struct process *process;
};

struct syscalls {
	struct report_run run;
	struct map by_call;
	struct map by_process; /* and call */
	struct map by_error;   /* and call */
	struct map by_cgroup;
	struct histogram times;
	struct heat_map heat;
};

#define USAGE_CELLS(usage) TEXT_CELL("name", "CALL", (usage)->call), FIGURE_CELLS(usage)
#define FIGURE_CELLS(usage)                                 \
	COUNT_CELL("calls", "CALLS", (usage)->times.count), \
		COUNT_CELL("errors", "ERRORS", (usage)->errors), TIMING_CELLS(&(usage)->times)

/* Finds the usage of @calls in @group, and adds their errors to it. */
static struct histogram *charge(struct pool *pool, struct map *map, const void *group,
				const struct syscall_usage *calls)
{
	const void *key[] = { group, calls->call };
	struct syscall_usage *usage = pool_map_get(pool, map, key, struct syscall_usage);

	usage->call = calls->call;
	usage->process = calls->process;
	usage->error = calls->error;
	usage->errors += calls->errors;
	return &usage->times;
}

static void on_syscall_exit(void *state, const struct hit *hit)
{
	struct syscalls *syscalls = state;
	const char *error = error_name(hit_integer(hit, 0));
	struct report_run *run = &syscalls->run;
	u64 begin = hit->thread->call_time;
	struct syscall_usage *in_cgroup;
	struct syscall_usage call = {
		.errors = error && hit->in_scope, hit->thread->call, error, hit->thread->process
	};

	run->left_out += hit->thread->call_is_uncertain && hit->in_scope;
	if (!begin || !hit->selected ||
	    !report_add_duration(run, &syscalls->times, &syscalls->heat, begin, hit->time))
		return;
	report_add_duration(run, charge(run->pool, &syscalls->by_call, NULL, &call), NULL, begin,
			    hit->time);
	report_add_duration(run, charge(run->pool, &syscalls->by_process, call.process, &call),
			    NULL, begin, hit->time);
	in_cgroup =
		report_cgroup_totals(run, &syscalls->by_cgroup, hit->thread, sizeof(*in_cgroup));
	if (in_cgroup) {
		in_cgroup->errors += call.errors;
		report_add_duration(run, &in_cgroup->times, NULL, begin, hit->time);
	}
	if (call.errors)
		charge(run->pool, &syscalls->by_error, error, &call);
}

/* Only failures are counted by their result, since the others have too many. */
static bool count(const char *const *values, struct count_plan *plan)
{
	const struct rule_kind *kind = RULE_KIND(SYSCALL);

	count_plan_add(plan, kind, "*", NULL, COUNTS_TIME("call", COUNT_START), NULL, NULL);
	count_plan_add(plan, kind, "*", "ret >= 0", COUNTS_TIME("call", COUNT_END), "$ctx.pid",
		       NULL);
	count_plan_add(plan, kind, "*", "ret < 0", COUNTS_TIME("call", COUNT_END), "$ctx.pid,ret",
		       NULL);
	return true;
}

static void on_row(void *state, const struct hit *hit)
{
	struct syscalls *syscalls = state;
	const struct thread *leader = counted_thread(hit, TIMED_FIELD_COUNT);
	const char *error = error_name(hit_integer(hit, TIMED_FIELD_COUNT + 1));
	struct many times = counted_times(hit, 0);
	struct syscall_usage calls = {
		.errors = error ? times.count : 0,
		analysis_name(hit->analysis,
			      span_of(strstr(hit->event->class->name, "_exit_") + 6)),
		error,
		leader->process
	};

	if (!scope_has_thread(syscalls->run.scope, leader))
		return;
	histogram_add_many(hit->pool, &syscalls->times, times);
	histogram_add_many(hit->pool, charge(hit->pool, &syscalls->by_call, NULL, &calls), times);
	histogram_add_many(hit->pool,
			   charge(hit->pool, &syscalls->by_process, calls.process, &calls), times);
	if (error)
		charge(hit->pool, &syscalls->by_error, error, &calls);
}

static void conclude(void *state, struct answer *answer)
{
	struct syscalls *syscalls = state;
	autofree struct syscall_usage **calls =
		map_ranked(&syscalls->by_call, struct syscall_usage, times.total);

	if (*calls)
		answer_finding(answer, "%s system calls took %s; %s took the most, %s.",
			       show_count(syscalls->times.count).text,
			       show_duration(syscalls->times.total).text, calls[0]->call,
			       show_duration(calls[0]->times.total).text);
	answer_table(answer, "calls", "By call", TABLE_RANKED);
	for (struct syscall_usage **each = calls; *each; each++)
		answer_row(answer, USAGE_CELLS(*each));
	report_cgroup_table(answer, &syscalls->by_cgroup);
	map_for_each_ranked(struct syscall_usage, usage, &syscalls->by_cgroup, times.total)
		answer_row(answer, FIGURE_CELLS(usage), report_cgroup_cell(usage));
	answer_table(answer, "processes", "By process and call", TABLE_RANKED);
	map_for_each_ranked(struct syscall_usage, usage, &syscalls->by_process, times.total)
		answer_row(answer, WHOLE_PROCESS_CELLS(usage->process), USAGE_CELLS(usage));
	answer_table(answer, "errors", "Errors", TABLE_RANKED);
	map_for_each_ranked(struct syscall_usage, usage, &syscalls->by_error, errors)
		answer_row(answer, TEXT_CELL("name", "CALL", usage->call),
			   TEXT_CELL("error", "ERROR", usage->error),
			   COUNT_CELL("count", "COUNT", usage->errors));
	answer_histogram(answer, "latency", "Latency", CELL_DURATION, &syscalls->times);
	answer_heat_map(answer, "System call latency", &syscalls->heat);
}

TABLE_ROW(report, syscalls) = {
	.name = "syscalls",
	.summary = "Counts, errors and latency for each system call and process.",
	.record = WORDS("--syscall", PROCESS_RECORD),
	.count = count,
	.needs = { CALL_ENTRIES, CALL_EXITS },
	.graph = GRAPH_HEAT_MAP,
	.filters = true,
	.size = sizeof(struct syscalls),
	.handlers = HANDLERS(HANDLE_ALL(CALL_EXITS, on_syscall_exit, "ret")),
	.row_handlers = HANDLERS(HANDLE_ALL("count:*syscall_exit_*", on_row, TIMED_FIELDS, "pid",
					    "ret")),
	.conclude = conclude,
};
