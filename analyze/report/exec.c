// SPDX-License-Identifier: MIT
/* New programs, with their arguments. */
#include "analyze/model/files.h"
#include "analyze/report.h"
#include "analyze/trace/walk.h"

enum {
	FAILED,
};

struct attempt {
	struct text path;
	struct text arguments;
	const char *caller;
	bool wanted;
};

struct execs {
	struct inquiry inquiry;
	struct map attempts; /* by thread */
	struct map by_path;  /* u64 */
	u64 started;
	u64 failed;
};

static const struct table exec_table = {
	"execs",
	"Programs started",
	COLUMNS({ "time", "TIME", CELL_TIME }, { "pid", "PID", CELL_ID },
		{ "ppid", "PPID", CELL_ID }, { "caller", "CALLER", CELL_TEXT },
		{ "error", "ERROR", CELL_TEXT }, { "path", "PATH", CELL_TEXT },
		{ "arguments", "ARGUMENTS", CELL_WORDS }),
};

static const struct table program_table = {
	"programs",
	"By program",
	COLUMNS({ "count", "COUNT", CELL_COUNT }, { "path", "PATH", CELL_TEXT }),
	.ranked = true,
};

static void add_argument(void *arguments, const char *name, struct span text)
{
	lines_add(arguments, text);
}

static void take_entry(void *state, const struct hit *hit)
{
	static const struct walk_visitor visitor = { .text = add_argument };
	struct execs *execs = state;
	struct attempt *attempt = map_get(&execs->attempts, hit->thread, struct attempt);

	attempt->path.length = attempt->arguments.length = 0;
	attempt->caller = hit->thread->name;
	attempt->wanted = hit->wanted;
	text_add(&attempt->path, hit_text(hit, 0).bytes, hit_text(hit, 0).size);
	if (hit->fields[1])
		event_visit(hit->event, hit->fields[1], &visitor, &attempt->arguments);
}

static void say_exec(struct execs *execs, const struct hit *hit, const struct attempt *attempt,
		     s64 result)
{
	const struct thread *parent = thread_leader(hit->analysis, hit->thread)->parent;
	const char *path = text_string(&attempt->path);

	if (!attempt->wanted)
		return;
	++*(result ? &execs->failed : &execs->started);
	if (!result)
		++*(u64 *)map_enter(&execs->by_path, path, strlen(path), sizeof(u64));
	if (!result || execs->inquiry.values[FAILED])
		answer_row(execs->inquiry.answer, { hit->time },
			   ID_CELL((u32)thread_process(hit->thread)),
			   ID_CELL(parent ? (u32)thread_process(parent) : NO_ID),
			   { .text = attempt->caller }, { .text = error_name(result) },
			   { .text = path },
			   { .text = attempt->arguments.length ? attempt->arguments.bytes : NULL });
}

static void forget(struct attempt *attempt)
{
	text_free(&attempt->path);
	text_free(&attempt->arguments);
}

static void finish(struct execs *execs, const struct hit *hit, struct attempt *attempt, s64 result)
{
	say_exec(execs, hit, attempt, result);
	forget(attempt);
	map_remove(&execs->attempts, attempt);
}

/* A success shows here first, even if the call's entry is not in the trace. */
static void take_exec(void *state, const struct hit *hit)
{
	struct execs *execs = state;
	struct thread *caller = thread_get(hit->analysis, hit->event, hit_integer(hit, 1));
	struct attempt *attempt = map_get(&execs->attempts, caller, struct attempt);

	attempt->wanted |= !attempt->caller && hit->wanted;
	attempt->path.length = 0;
	text_add(&attempt->path, hit_text(hit, 0).bytes, hit_text(hit, 0).size);
	finish(execs, hit, attempt, 0);
}

static void take_exit(void *state, const struct hit *hit)
{
	struct execs *execs = state;
	struct attempt *attempt = map_look(&execs->attempts, hit->thread);

	if (attempt)
		finish(execs, hit, attempt, hit_integer(hit, 0));
}

static void conclude(void *state, struct answer *answer)
{
	struct execs *execs = state;
	autofree u64 **counts = map_rank(&execs->by_path, 0);

	answer_table(answer, &program_table);
	for (u64 **count = counts; *count; count++)
		answer_row(answer, { **count }, { .text = map_key(*count).bytes });
	answer_count(answer, "started", execs->started);
	answer_count(answer, "failed", execs->failed);
	answer_finding(answer, "Programs started: %s. Attempts that failed: %s.",
		       show_count(execs->started).text, show_count(execs->failed).text);
}

static void stop(void *state)
{
	struct execs *execs = state;

	map_for_each(struct attempt, attempt, &execs->attempts)
		forget(attempt);
	map_free(&execs->attempts);
	map_free(&execs->by_path);
}

TABLE_ROW(report, exec) = {
	.name = "exec",
	.summary = "New programs, with their arguments.",
	.record = WORDS("--syscall=execve,execveat", PROCESS_RECORD),
	.needs = { "sched_process_exec *syscall_exit_execve" },
	.parameters = { [FAILED] = { "failed", NULL, "list the attempts that failed" } },
	.filters = true,
	.size = sizeof(struct execs),
	.log = &exec_table,
	.handlers =
		HANDLERS({ "*syscall_entry_execve* *syscall_late_execve*",
			   take_entry,
			   { "filename", "argv" },
			   true },
			 { "sched_process_exec", take_exec, { "filename", "old_tid|tid" }, true },
			 { "*syscall_exit_execve*", take_exit, { "ret" }, true }),
	.conclude = conclude,
	.stop = stop,
};
