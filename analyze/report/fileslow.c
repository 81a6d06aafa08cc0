// SPDX-License-Identifier: MIT
/* `fileslow`: opens, reads, writes and syncs that took long, with the file's path. */
#include "analyze/model/files.h"
#include "analyze/report.h"

#define OPERATIONS \
	READS "," WRITES ",fsync,fdatasync,fallocate,ftruncate,sync_file_range,getdents64"

enum {
	THRESHOLD,
	ALL,
};

struct slow_files {
	struct report_run run;
	struct files files;
	bool lacks_paths;
	u64 threshold;
	u64 slow;
	struct histogram times;
	struct heat_map heat;
};

static void on_operation(void *state, const struct opening *done)
{
	struct slow_files *slow = state;
	u64 end = done->time + done->duration;

	if (!report_add_duration(&slow->run, &slow->times, &slow->heat, done->time, end) ||
	    done->duration < slow->threshold)
		return;
	slow->slow += span_has(slow->run.scope, end);
	answer_weighted_row(slow->run.answer, done->duration, TIME_CELL("time", "TIME", done->time),
			    PROCESS_CELLS(done->thread),
			    TEXT_CELL("operation", "OPERATION", done->thread->call),
			    INTEGER_CELL("result", "RESULT", done->result),
			    TEXT_CELL("error", "ERROR", error_name(done->result)),
			    DURATION_CELL("duration_ns", "TOOK", done->duration),
			    TEXT_CELL("path", "PATH", done->path));
}

static void on_open(void *state, const struct opening *done)
{
	struct slow_files *slow = state;

	if (path_is_stored(done->path) || slow->run.values[ALL])
		on_operation(slow, done);
}

static void on_entry(void *state, const struct hit *hit)
{
	struct slow_files *slow = state;

	files_begin_use(&slow->files, hit, hit_integer(hit, 0));
}

static void on_syscall_exit(void *state, const struct hit *hit)
{
	struct slow_files *slow = state;
	struct thread *thread = hit->thread;
	const struct file_use *use = files_use(&slow->files, thread);
	const struct open_file *file = use ? use->file : NULL;
	struct opening done = { thread, thread->call_time, elapsed(thread->call_time, hit->time),
				.result = hit_integer(hit, 0) };
	autofree char *unnamed = NULL;

	slow->run.left_out += thread->call_is_uncertain && hit->in_scope;
	if (!use || !hit->selected || !(file_is_stored(file) || slow->run.values[ALL]))
		return;
	if (files_is_current(&slow->files, thread, file))
		done.path = file->path;
	else if (done.duration >= slow->threshold)
		done.path = unnamed = string_printf("(descriptor %d)", use->fd);
	slow->lacks_paths |= unnamed && !host_has(hit->host, RECORDED_DESCRIPTORS);
	on_operation(slow, &done);
}

static int start(void *state)
{
	struct slow_files *slow = state;

	slow->files = (struct files){ on_open, slow };
	files_listen(&slow->files, slow->run.analysis);
	return report_parse_duration(&slow->run, THRESHOLD, 10 * MILLISECOND, &slow->threshold);
}

static void conclude(void *state, struct answer *answer)
{
	struct slow_files *slow = state;

	answer_histogram(answer, "latency", "All file operations", CELL_DURATION, &slow->times);
	answer_heat_map(answer, "File operation latency", &slow->heat);
	answer_count(answer, "threshold_ns", slow->threshold);
	answer_finding(answer, "%s of %s file operations took %s or more.",
		       show_count(slow->slow).text, show_count(slow->times.count).text,
		       show_duration(slow->threshold).text);
	if (slow->lacks_paths)
		answer_finding(answer, "Paths take the calls that close and copy descriptors, and "
				       "execs; 'wisp record --for fileslow' records them.");
}

TABLE_ROW(report, fileslow) = {
	.name = "fileslow",
	.summary = "File operations slower than a threshold, with the path.",
	.record = WORDS("--syscall=" OPERATIONS, FILES_RECORD),
	.needs = { "syscall_exit_read " CALLS("exit", OPERATIONS) },
	.parameters = {
		[THRESHOLD] = { "threshold", "DURATION", "list what takes this long or more (10ms)" },
		[ALL] = { "all", NULL, "take pipes, sockets and devices too" },
	},
	.graph = GRAPH_HEAT_MAP,
	.size = sizeof(struct slow_files),
	.log = { "operations", "Slow file operations", TABLE_WEIGHTED },
	.handlers = HANDLERS(HANDLE_ALL(CALLS("entry", OPERATIONS), on_entry, "fd|fd_in|in_fd"),
			     HANDLE_ALL(CALLS("exit", OPERATIONS), on_syscall_exit, "ret")),
	.start = start,
	.conclude = conclude,
};
