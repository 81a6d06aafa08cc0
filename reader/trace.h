/* SPDX-License-Identifier: MIT */
/*
 * Reads all CTF streams under a folder, merged by time, in bounded memory. A trace owns its
 * schemas, streams and files. Damaged data costs the rest of its packet and is listed in `damages`;
 * reading always goes on.
 *
 *	while ((event = trace_next(trace)))
 *		...
 *	return trace_check(trace);
 */
#ifndef WISP_READER_TRACE_H
#define WISP_READER_TRACE_H

#include "reader/event.h"
#include "reader/holes.h"
#include "reader/progress.h"

#define TRACE_NOTES_MAX 1000 /* of losses and damages listed; all are counted */
#define TRACE_DEPTH_MAX 12   /* of nested folders */

struct trace_options {
	u64 begin; /* nanoseconds since 1970 */
	u64 end;   /* 0 for none */
	/*
	 * Count `lost`, `gaps` and `losses` only in this span, both ends included; 0 is no limit.
	 * Unlike `begin`, these skip no events. Set them before the first trace_next().
	 */
	u64 span_begin;
	u64 span_end;
	bool keeps_holes; /* list all holes in `new_holes`; also set before then */
	/*
	 * If not 0, follow a growing trace, which may not exist yet. A new packet is held back for
	 * this many nanoseconds, so that other streams can catch up. Idle ones are not awaited.
	 */
	u64 follow_margin;
	bool consume;	  /* free the disk space of what was read, which destroys the trace */
	bool progress;	  /* show a bar, if the work is long and standard error is a terminal */
	const char *name; /* optional; copied */
};

struct damage {
	char *path;
	u64 offset;
	char *cause;
};

struct trace {
	struct stream *current; /* the stream of the event returned last */
	u64 run_until;		/* `current` stays the earliest stream up to this time */
	VECTOR(struct stream *) heap;

	char *path;
	char *name; /* for messages: the path, or the URL that it mirrors */
	struct trace_options options;
	u64 size; /* of all stream files */
	u64 lost;
	u64 gaps;
	u64 damaged;
	bool cut_off;			     /* a writer was killed; counts as a gap */
	bool incomplete;		     /* it has CTF_INCOMPLETE_MARK; counts as a gap */
	bool being_written;		     /* a writer held its lock at the latest scan */
	bool stopped;			     /* options.end has been reached */
	VECTOR(struct trace_hole) losses;    /* counted losses, and gaps */
	VECTOR(struct trace_hole) new_holes; /* the caller empties it */
	VECTOR(struct damage) damages;
	VECTOR(struct schema *) schemas;
	VECTOR(const struct event_class *) classes; /* by index; it grows with the metadata */
	VECTOR(const char *) hosts;

	/* Private to reader/. */
	VECTOR(struct stream *) streams;
	VECTOR(struct stream_file *) files;
	struct pool pool;
	struct map known_folders; /* struct schema *, by inode */
	struct map known_files;	  /* struct stream_file, by inode */
	struct map known_hosts;	  /* one more than the index, by name */
	struct map file_groups;	  /* see stream_files.c */
	u32 group_count;
	struct map seen_holes; /* see snapshot_losses.c */
	u64 next_search;
	bool searched; /* the folders have been searched at least once */
	struct unpacker *unpacker;
	size_t aligned; /* schemas whose clock offset has been applied */
	bool started;
	bool options_are_final;
	bool cut_off_pending; /* `cut_off` has not yet been found to affect the span */
	u64 latest_time;
	u64 ticks;
	u64 bytes_passed;
	struct progress_bar progress;
};

int trace_open(const char *path, const struct trace_options *options, struct trace **trace);
void trace_close(struct trace **trace);
#define autotrace __attribute__((cleanup(trace_close)))

/* NULL at the end; while following, NULL when nothing is ready yet. */
const struct event *trace_next(struct trace *trace);

/* While following: sleeps briefly, then looks for new data. */
void trace_wait(struct trace *trace);
/* Call when the trace has stopped growing. trace_next() then returns all remaining events. */
void trace_stop_following(struct trace *trace);

/* The times of the first and last events, or 0. trace_last_time() reads all packet headers. */
u64 trace_first_time(const struct trace *trace);
u64 trace_last_time(struct trace *trace);
/* Converts a value of a sub-trace's clock to nanoseconds since 1970. */
u64 trace_time_of(const struct schema *schema, u64 cycles);

/* Fails with the file and offset if there was damage. Other damage is printed to stderr. */
int trace_check(const struct trace *trace);

/* "1,234 events were lost", with gaps too; NULL if none were. The caller frees it. */
char *trace_describe_losses(const struct trace *trace);

#endif
