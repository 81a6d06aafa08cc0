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
	struct histogram times;
	struct heat_map heat;
};

#define USAGE_CELLS(usage)                                          \
	TEXT_CELL("name", "CALL", (usage)->call),                   \
		COUNT_CELL("calls", "CALLS", (usage)->times.count), \
		COUNT_CELL("errors", "ERRORS", (usage)->errors), TIMING_CELLS(&(usage)->times)

static struct syscall_usage *charge(struct map *map, const void *group, const struct hit *hit,
				    const char *error)
{
	const void *key[] = { group, hit->thread->call };
	struct syscall_usage *usage = pool_map_get(hit->pool, map, key, struct syscall_usage);

	usage->call = hit->thread->call;
	usage->process = hit->thread->process;
	usage->error = error;
	usage->errors += error && hit->in_scope;
	return usage;
}

static void on_syscall_exit(void *state, const struct hit *hit)
{
	struct syscalls *syscalls = state;
	const char *error = error_name(hit_integer(hit, 0));
	struct report_run *run = &syscalls->run;
	u64 begin = hit->thread->call_time;
	struct syscall_usage *usage;

	run->left_out += hit->thread->call_is_uncertain && hit->in_scope;
	if (!begin || !hit->selected ||
	    !report_add_duration(run, &syscalls->times, &syscalls->heat, begin, hit->time))
		return;
	usage = charge(&syscalls->by_call, NULL, hit, error);
	report_add_duration(run, &usage->times, NULL, begin, hit->time);
	usage = charge(&syscalls->by_process, hit->thread->process, hit, error);
	report_add_duration(run, &usage->times, NULL, begin, hit->time);
	if (error && hit->in_scope)
		charge(&syscalls->by_error, error, hit, error);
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
	.needs = { CALL_ENTRIES, CALL_EXITS },
	.graph = GRAPH_HEAT_MAP,
	.filters = true,
	.size = sizeof(struct syscalls),
	.handlers = HANDLERS(HANDLE_ALL(CALL_EXITS, on_syscall_exit, "ret")),
	.conclude = conclude,
};
