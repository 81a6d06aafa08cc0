// SPDX-License-Identifier: MIT
/* Files opened, and the attempts that failed. */
#include <fcntl.h>

#include "analyze/model/files.h"
#include "analyze/report.h"

enum {
	FAILED,
};

struct opens {
	struct inquiry inquiry;
	struct files files;
	struct map by_error; /* u64 */
	u64 opened;
	u64 failed;
};

/* Failures first, and then the slow. */
static u64 weigh(const union cell *cells)
{
	return (u64) !!cells[4].text << 63 | cells[7].number;
}

static const struct table open_table = {
	"opens",
	"Files opened",
	COLUMNS({ "time", "TIME", CELL_TIME }, PROCESS_COLUMNS, { "fd", "FD", CELL_ID },
		{ "error", "ERROR", CELL_TEXT }, { "flags", NULL, CELL_COUNT },
		{ "access", "FOR", CELL_TEXT }, { "duration_ns", NULL, CELL_DURATION },
		{ "path", "PATH", CELL_TEXT }),
	.weigh = weigh,
};

static void take_opening(void *state, const struct opening *opening)
{
	static const char *const accesses[] = { "read", "write", "both", "both" };
	const char *error = error_name(opening->result);
	struct opens *opens = state;

	if (!span_has(&opens->inquiry.analysis->scope, opening->time))
		return;
	++*(error ? &opens->failed : &opens->opened);
	if (error)
		++*(u64 *)pool_map_enter(opens->inquiry.pool, &opens->by_error, error,
					 strlen(error), sizeof(u64));
	if (error || !opens->inquiry.values[FAILED])
		answer_row(opens->inquiry.answer, { opening->time }, PROCESS_CELLS(opening->thread),
			   { error ? NO_NUMBER : (u64)opening->result }, { .text = error },
			   { opening->flags },
			   { .text = opening->flags == NO_FLAGS ?
					     NULL :
					     accesses[opening->flags & O_ACCMODE] },
			   { opening->duration }, { .text = opening->path });
}

static void take_exit(void *state, const struct hit *hit)
{
	struct opens *opens = state;

	opens->inquiry.left_out += hit->thread->call_in_doubt;
}

static int start(void *state)
{
	struct opens *opens = state;

	opens->files = (struct files){ take_opening, opens };
	files_listen(&opens->files, opens->inquiry.analysis);
	return 0;
}

static void conclude(void *state, struct answer *answer)
{
	struct opens *opens = state;
	autofree u64 **counts = map_rank(&opens->by_error, 0);

	answer_table(answer, "by_error", "Failures", TABLE_AS_OBJECT,
		     { "error", "ERROR", CELL_TEXT }, { "count", "COUNT", CELL_COUNT });
	for (u64 **count = counts; *count; count++)
		answer_row(answer, { .text = map_key(*count).bytes }, { **count });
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
	.log = &open_table,
	.handlers = HANDLERS({ CALLS("exit", OPENS), take_exit }),
	.start = start,
	.conclude = conclude,
};
