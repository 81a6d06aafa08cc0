// SPDX-License-Identifier: MIT
/*
 * `exec`: new programs, with their arguments. One exec has up to four events: its entry;
 * sched_process_exec, if it succeeds; a late entry, if the first could not read the strings; its
 * exit.
 */
#include "analyze/model/files.h"
#include "analyze/report.h"
#include "core/fetch.h"
#include "reader/walk.h"

enum {
	FAILED,
};

struct exec_attempt {
	struct text path;
	struct text arguments;
	struct thread *thread;
	const char *caller; /* NULL without the entry */
	u64 entered;
	u64 succeeded; /* when; or 0 */
	bool selected;
	bool is_whole; /* every string could be read */
	bool is_emitted;
};

struct execs {
	struct report_run run;
	struct map attempts; /* by thread */
	struct map by_path;  /* u64 */
	u64 started;
	u64 failed;
};

static void add_argument(void *state, const char *name, struct span text)
{
	struct exec_attempt *attempt = state;

	attempt->is_whole &= text.size != strlen(WISP_KERNEL_FAULT_MARK) ||
			     memcmp(text.bytes, WISP_KERNEL_FAULT_MARK, text.size);
	list_cell_add(&attempt->arguments, text);
}

static void read_strings(struct exec_attempt *attempt, const struct hit *hit)
{
	static const struct walk_visitor visitor = { .text = add_argument };

	attempt->selected |= hit->selected;
	attempt->is_whole = true;
	attempt->arguments.length = 0;
	if (hit->fields[1])
		event_visit(hit->event, hit->fields[1], &visitor, attempt);
	if (attempt->succeeded)
		return;
	attempt->path.length = 0;
	text_add(&attempt->path, hit_text(hit, 0).bytes, hit_text(hit, 0).size);
}

/* The parent's pid, or NO_ID if it is from another namespace than the process's pid. */
static u32 parent_of(const struct process *process)
{
	const struct process *parent = process->parent;

	return parent && parent->leader->is_inner == process->leader->is_inner ? parent->pid :
										 NO_ID;
}

static void emit_exec(struct execs *execs, struct exec_attempt *attempt, u64 time, s64 result)
{
	const struct process *process = attempt->thread->process;
	const char *path = text_string(&attempt->path);
	const char *arguments = attempt->arguments.length ? attempt->arguments.bytes : NULL;

	if (attempt->is_emitted || !attempt->selected || !span_has(execs->run.scope, time))
		return;
	attempt->is_emitted = true;
	++*(result ? &execs->failed : &execs->started);
	if (!result)
		++*pool_map_get_string(execs->run.pool, &execs->by_path, path, u64);
	if (!result || execs->run.values[FAILED])
		answer_row(execs->run.answer, TIME_CELL("time", "TIME", time),
			   ID_CELL("pid", "PID", process->pid),
			   ID_CELL("ppid", "PPID", parent_of(process)),
			   TEXT_CELL("caller", "CALLER", attempt->caller),
			   TEXT_CELL("error", "ERROR", error_name(result)),
			   TEXT_CELL("path", "PATH", path),
			   CELL("arguments", "ARGUMENTS", CELL_WORDS, .text = arguments));
}

static void forget(void *object)
{
	struct exec_attempt *attempt = object;

	text_free(&attempt->path);
	text_free(&attempt->arguments);
}

/* A success counts even if its exit never comes. */
static void finish(struct execs *execs, struct exec_attempt *attempt)
{
	if (attempt->succeeded)
		emit_exec(execs, attempt, attempt->succeeded, 0);
	forget(attempt);
	map_remove(&execs->attempts, attempt);
}

/* Returns the thread's exec in progress. Starts a new one if @is_new, or after a hole. */
static struct exec_attempt *attempt_of(struct execs *execs, const struct hit *hit, bool is_new)
{
	struct exec_attempt *attempt = map_look(&execs->attempts, hit->thread);

	if (attempt && !is_new &&
	    no_hole_for_thread(execs->run.holes, hit->thread, attempt->entered))
		return attempt;
	/* After a hole, this may still be the same exec, which must not count again. */
	is_new |= !attempt || !attempt->succeeded;
	if (attempt)
		finish(execs, attempt);
	attempt = map_get(&execs->attempts, hit->thread, struct exec_attempt);
	*attempt = (struct exec_attempt){ .thread = hit->thread,
					  .entered = hit->time,
					  .is_emitted = !is_new };
	return attempt;
}

static void on_entry(void *execs, const struct hit *hit)
{
	struct exec_attempt *attempt = attempt_of(execs, hit, true);

	attempt->caller = hit->thread->name;
	read_strings(attempt, hit);
}

static void on_late_entry(void *execs, const struct hit *hit)
{
	read_strings(attempt_of(execs, hit, false), hit);
}

static void on_exec(void *state, const struct hit *hit)
{
	struct execs *execs = state;
	const struct exec_attempt *last = map_look(&execs->attempts, hit->thread);
	struct exec_attempt *attempt = attempt_of(execs, hit, last && last->succeeded);

	attempt->selected |= !attempt->caller && hit->selected;
	attempt->succeeded = hit->time;
	attempt->path.length = 0;
	text_add(&attempt->path, hit_text(hit, 0).bytes, hit_text(hit, 0).size);
	if (!host_has(hit->host, RECORDED_EXEC_EXITS))
		finish(execs, attempt);
	else if (attempt->is_whole)
		emit_exec(execs, attempt, hit->time, 0);
}

/* An exit without an entry or a sched_process_exec is ignored. */
static void on_syscall_exit(void *state, const struct hit *hit)
{
	struct execs *execs = state;
	struct exec_attempt *attempt =
		map_look(&execs->attempts, hit->thread) ? attempt_of(execs, hit, false) : NULL;

	if (!attempt)
		return;
	if (!attempt->succeeded && attempt->path.length + attempt->arguments.length)
		emit_exec(execs, attempt, hit->time, hit_integer(hit, 0));
	finish(execs, attempt);
}

static void on_thread_exit(void *state, const struct hit *hit)
{
	struct execs *execs = state;
	struct exec_attempt *attempt = map_look(&execs->attempts, hit->thread);

	if (attempt)
		finish(execs, attempt);
}

static int start(void *state)
{
	struct execs *execs = state;

	pool_own_map(execs->run.pool, &execs->attempts, forget);
	return 0;
}

static void emit_unfinished(struct execs *execs)
{
	autofree struct exec_attempt **latest =
		map_ranked(&execs->attempts, struct exec_attempt, succeeded);

	for (size_t i = execs->attempts.count; i--;)
		if (latest[i]->succeeded)
			emit_exec(execs, latest[i], latest[i]->succeeded, 0);
}

static void conclude(void *state, struct answer *answer)
{
	struct execs *execs = state;

	emit_unfinished(execs);
	answer_table(answer, "programs", "By program", TABLE_RANKED);
	counts_for_each(count, &execs->by_path)
		answer_row(answer, COUNT_CELL("count", "COUNT", *count),
			   TEXT_CELL("path", "PATH", map_key(count).bytes));
	answer_count(answer, "started", execs->started);
	answer_count(answer, "failed", execs->failed);
	answer_finding(answer, "Programs started: %s. Attempts that failed: %s.",
		       show_count(execs->started).text, show_count(execs->failed).text);
}

TABLE_ROW(report, exec) = {
	.name = "exec",
	.summary = "New programs, with their arguments.",
	.record = WORDS("--syscall=execve,execveat", PROCESS_RECORD),
	.needs = { "sched_process_exec *syscall_exit_execve" },
	.parameters = { [FAILED] = { "failed", NULL, "list the attempts that failed" } },
	.filters = true,
	.size = sizeof(struct execs),
	.paired = { "*syscall_*_execve* sched_process_exec", NEED_PAIRS },
	.log = { "execs", "Programs started" },
	.handlers = HANDLERS(HANDLE_ALL("*syscall_entry_execve*", on_entry, "filename", "argv"),
			     HANDLE_ALL("*syscall_late_execve*", on_late_entry, "filename", "argv"),
			     HANDLE_ALL("sched_process_exec", on_exec, "filename"),
			     HANDLE_ALL("*syscall_exit_execve*", on_syscall_exit, "ret"),
			     HANDLE_ALL("sched_process_exit", on_thread_exit)),
	.start = start,
	.conclude = conclude,
};
