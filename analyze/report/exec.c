// SPDX-License-Identifier: MIT
/*
 * New programs, with their arguments. One exec is up to four events: its entry; sched_process_exec,
 * if it succeeds; a late entry, if the first could not read its strings; and its exit.
 */
#include "analyze/model/files.h"
#include "analyze/report.h"
#include "core/fetch.h"
#include "reader/walk.h"

enum {
	FAILED,
};

struct attempt {
	struct text path;
	struct text arguments;
	struct thread *thread;
	const char *caller; /* NULL without the entry */
	u64 entered;
	u64 succeeded; /* when; or 0 */
	bool picked;
	bool is_whole; /* every string could be read */
	bool is_said;
};

struct execs {
	struct inquiry inquiry;
	struct map attempts; /* by thread */
	struct map by_path;  /* u64 */
	u64 started;
	u64 failed;
};

static void add_argument(void *state, const char *name, struct span text)
{
	struct attempt *attempt = state;

	attempt->is_whole &= text.size != strlen(WISP_KERNEL_FAULT_MARK) ||
			     memcmp(text.bytes, WISP_KERNEL_FAULT_MARK, text.size);
	lines_add(&attempt->arguments, text);
}

static void read_strings(struct attempt *attempt, const struct hit *hit)
{
	static const struct walk_visitor visitor = { .text = add_argument };

	attempt->picked |= hit->picked;
	attempt->is_whole = true;
	attempt->arguments.length = 0;
	if (hit->fields[1])
		event_visit(hit->event, hit->fields[1], &visitor, attempt);
	if (attempt->succeeded)
		return;
	attempt->path.length = 0;
	text_add(&attempt->path, hit_text(hit, 0).bytes, hit_text(hit, 0).size);
}

/* Not one of another namespace than the pid beside it. */
static u32 parent_of(const struct process *process)
{
	const struct process *parent = process->parent;

	return parent && parent->leader->is_inner == process->leader->is_inner ? parent->pid :
										 NO_ID;
}

static void say_exec(struct execs *execs, struct attempt *attempt, u64 time, s64 result)
{
	const struct process *process = attempt->thread->process;
	const char *path = text_string(&attempt->path);
	const char *arguments = attempt->arguments.length ? attempt->arguments.bytes : NULL;

	if (attempt->is_said || !attempt->picked ||
	    !span_has(&execs->inquiry.analysis->scope, time))
		return;
	attempt->is_said = true;
	++*(result ? &execs->failed : &execs->started);
	if (!result)
		++*pool_map_get_string(execs->inquiry.pool, &execs->by_path, path, u64);
	if (!result || execs->inquiry.values[FAILED])
		answer_row(execs->inquiry.answer, TIME_CELL("time", "TIME", time),
			   ID_CELL("pid", "PID", process->pid),
			   ID_CELL("ppid", "PPID", parent_of(process)),
			   TEXT_CELL("caller", "CALLER", attempt->caller),
			   TEXT_CELL("error", "ERROR", error_name(result)),
			   TEXT_CELL("path", "PATH", path),
			   CELL("arguments", "ARGUMENTS", CELL_WORDS, .text = arguments));
}

static void forget(void *object)
{
	struct attempt *attempt = object;

	text_free(&attempt->path);
	text_free(&attempt->arguments);
}

/* A success counts even if its exit never comes. */
static void finish(struct execs *execs, struct attempt *attempt)
{
	if (attempt->succeeded)
		say_exec(execs, attempt, attempt->succeeded, 0);
	forget(attempt);
	map_remove(&execs->attempts, attempt);
}

/* The one that the thread is in, if the trace shows no other call nor a hole since it began. */
static struct attempt *attempt_of(struct execs *execs, const struct hit *hit, bool is_new)
{
	struct attempt *attempt = map_look(&execs->attempts, hit->thread);

	if (attempt && !is_new &&
	    sight_saw_thread(execs->inquiry.sight, hit->thread, attempt->entered))
		return attempt;
	/* After a hole, this may still be the same exec, which must not count again. */
	is_new |= !attempt || !attempt->succeeded;
	if (attempt)
		finish(execs, attempt);
	attempt = map_get(&execs->attempts, hit->thread, struct attempt);
	*attempt =
		(struct attempt){ .thread = hit->thread, .entered = hit->time, .is_said = !is_new };
	return attempt;
}

static void take_entry(void *execs, const struct hit *hit)
{
	struct attempt *attempt = attempt_of(execs, hit, true);

	attempt->caller = hit->thread->name;
	read_strings(attempt, hit);
}

static void take_late_entry(void *execs, const struct hit *hit)
{
	read_strings(attempt_of(execs, hit, false), hit);
}

static void take_exec(void *state, const struct hit *hit)
{
	struct execs *execs = state;
	const struct attempt *last = map_look(&execs->attempts, hit->thread);
	struct attempt *attempt = attempt_of(execs, hit, last && last->succeeded);

	attempt->picked |= !attempt->caller && hit->picked;
	attempt->succeeded = hit->time;
	attempt->path.length = 0;
	text_add(&attempt->path, hit_text(hit, 0).bytes, hit_text(hit, 0).size);
	if (!host_has(hit->host, RECORDED_EXEC_EXITS))
		finish(execs, attempt);
	else if (attempt->is_whole)
		say_exec(execs, attempt, hit->time, 0);
}

/* With neither its entry nor sched_process_exec, there is nothing to say of it. */
static void take_exit(void *state, const struct hit *hit)
{
	struct execs *execs = state;
	struct attempt *attempt =
		map_look(&execs->attempts, hit->thread) ? attempt_of(execs, hit, false) : NULL;

	if (!attempt)
		return;
	if (!attempt->succeeded && attempt->path.length + attempt->arguments.length)
		say_exec(execs, attempt, hit->time, hit_integer(hit, 0));
	finish(execs, attempt);
}

static void take_death(void *state, const struct hit *hit)
{
	struct execs *execs = state;
	struct attempt *attempt = map_look(&execs->attempts, hit->thread);

	if (attempt)
		finish(execs, attempt);
}

static int start(void *state)
{
	struct execs *execs = state;

	pool_own_map(execs->inquiry.pool, &execs->attempts, forget);
	return 0;
}

static void say_unfinished(struct execs *execs)
{
	autofree struct attempt **latest = map_ranked(&execs->attempts, struct attempt, succeeded);

	for (size_t i = execs->attempts.count; i--;)
		if (latest[i]->succeeded)
			say_exec(execs, latest[i], latest[i]->succeeded, 0);
}

static void conclude(void *state, struct answer *answer)
{
	struct execs *execs = state;

	say_unfinished(execs);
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
	.paired = { "*syscall_*_execve* sched_process_exec", SIGHT_PAIRS },
	.log = { "execs", "Programs started" },
	.handlers = HANDLERS(HANDLE_ALL("*syscall_entry_execve*", take_entry, "filename", "argv"),
			     HANDLE_ALL("*syscall_late_execve*", take_late_entry, "filename",
					"argv"),
			     HANDLE_ALL("sched_process_exec", take_exec, "filename"),
			     HANDLE_ALL("*syscall_exit_execve*", take_exit, "ret"),
			     HANDLE_ALL("sched_process_exit", take_death)),
	.start = start,
	.conclude = conclude,
};
