// SPDX-License-Identifier: MIT
/* `open`: the files that were opened, and the attempts that failed. */
#include <fcntl.h>

#include "analyze/model/files.h"
#include "analyze/report.h"

enum {
	FAILED,
};

struct opens {
	struct report_run run;
	struct files files;
	struct map by_error; /* u64 */
	u64 opened;
	u64 failed;
};

static void on_opening(void *state, const struct opening *opening)
{
	static const char *const accesses[] = { "read", "write", "both", "both" };
	const char *error = error_name(opening->result);
	const char *access =
		opening->flags == NO_FLAGS ? NULL : accesses[opening->flags & O_ACCMODE];
	u64 weight = opening->duration | (error ? 1ULL << 63 : 0); /* failures count most */
	struct opens *opens = state;

	if (!span_has(opens->run.scope, opening->time))
		return;
	++*(error ? &opens->failed : &opens->opened);
	if (error)
		++*pool_map_get_string(opens->run.pool, &opens->by_error, error, u64);
	if (error || !opens->run.values[FAILED])
		answer_weighted_row(
			opens->run.answer, weight, TIME_CELL("time", "TIME", opening->time),
			PROCESS_CELLS(opening->thread),
			INTEGER_CELL("fd", "FD", error ? NO_NUMBER : (u64)opening->result),
			TEXT_CELL("error", "ERROR", error),
			COUNT_CELL("flags", NULL, opening->flags),
			TEXT_CELL("access", "FOR", access),
			DURATION_CELL("duration_ns", NULL, opening->duration),
			TEXT_CELL("path", "PATH", opening->path));
}

static void on_syscall_exit(void *state, const struct hit *hit)
{
	struct opens *opens = state;

	opens->run.left_out += hit->thread->call_is_uncertain;
}

static int start(void *state)
{
	struct opens *opens = state;

	opens->files = (struct files){ on_opening, opens };
	files_listen(&opens->files, opens->run.analysis);
	return 0;
}

static void conclude(void *state, struct answer *answer)
{
	struct opens *opens = state;

	answer_table(answer, "by_error", "Failures", TABLE_AS_OBJECT);
	counts_for_each(count, &opens->by_error)
		answer_row(answer, TEXT_CELL("error", "ERROR", map_key(count).bytes),
			   COUNT_CELL("count", "COUNT", *count));
	answer_count(answer, "opened", opens->opened);
	answer_count(answer, "failed", opens->failed);
	answer_finding(answer, "Files opened: %s. Attempts that failed: %s.",
		       show_count(opens->opened).text, show_count(opens->failed).text);
}

TABLE_ROW(report, open) = {
	.name = "open",
	.summary = "Files opened, and the attempts that failed.",
	.record = WORDS(FILES_RECORD),
	.needs = { "syscall_entry_openat *syscall_entry_open",
		   "syscall_exit_openat *syscall_exit_open" },
	.parameters = { [FAILED] = { "failed", NULL, "list the attempts that failed" } },
	.filters = true,
	.size = sizeof(struct opens),
	.log = { "opens", "Files opened", TABLE_WEIGHTED },
	.handlers = HANDLERS(HANDLE_IN_SCOPE(CALLS("exit", OPENS), on_syscall_exit)),
	.start = start,
	.conclude = conclude,
};
