/* SPDX-License-Identifier: MIT */
/*
 * The one reader: every stream under a folder, merged by time, in bounded memory. Damage costs
 * the rest of its packet and is listed; it never ends the reading.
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

#define TRACE_NOTES_MAX 1000 /* losses and damages that are listed; all are counted */
#define TRACE_DEPTH_MAX 12   /* folders */

struct trace_options {
	u64 begin; /* nanoseconds since 1970 */
	u64 end;   /* 0 for none */
	/*
	 * `lost`, `gaps` and `losses` are those of this span, both ends included; 0 is no limit.
	 * They do not seek. Set them, and `keeps_holes`, before the first trace_next().
	 */
	u64 span_begin;
	u64 span_end;
	bool keeps_holes; /* in `new_holes`, whatever the span */
	/*
	 * The trace is growing, and may not exist yet. A packet is held this many nanoseconds
	 * after it appears, so that other streams can catch up; idle ones are then passed by.
	 */
	u64 follow_margin;
	bool consume;	  /* give the disk space of what was read back, which destroys the trace */
	bool progress;	  /* show a bar, if the work is long and standard error is a terminal */
	const char *name; /* optional; copied */
};

struct damage {
	char *path;
	u64 offset;
	char *cause;
};

struct trace {
	struct stream *current; /* whose event was given last */
	u64 run_until;		/* it stays first up to this time */
	VECTOR(struct stream *) heap;

	char *path;
	char *name; /* for people: the path, unless that holds a copy of what they named */
	struct trace_options options;
	u64 size; /* of all stream files */
	u64 lost;
	u64 gaps;
	u64 damaged;
	bool cut_off;			     /* a writer was killed; it counts as a gap */
	bool incomplete;		     /* it has CTF_INCOMPLETE_MARK, which does too */
	bool being_written;		     /* at the latest look, a writer held its lock */
	bool stopped;			     /* the end that was asked for is reached */
	VECTOR(struct trace_hole) losses;    /* and gaps */
	VECTOR(struct trace_hole) new_holes; /* the consumer empties it */
	VECTOR(struct damage) damages;
	VECTOR(struct schema *) schemas;
	VECTOR(const struct event_class *) classes; /* by index; it grows with the metadata */
	VECTOR(const char *) hosts;

	/* The reader's own. */
	VECTOR(struct stream *) streams;
	VECTOR(struct stream_file *) files;
	struct pool pool;
	struct map known_folders; /* struct schema *, by inode */
	struct map known_files;	  /* struct stream_file, by inode */
	struct map known_hosts;	  /* one more than the index, by name */
	struct map file_groups;	  /* see chain.c */
	u32 group_count;
	struct map seen_holes; /* see recount.c */
	u64 next_search;
	bool searched; /* at least once */
	struct unpacker *unpacker;
	size_t aligned; /* schemas that are on the common timeline */
	bool started;
	bool options_are_final;
	bool cut_off_pending; /* no stream has yet been found to end before the span does */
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

/* While following: sleeps for a moment, then looks for more. */
void trace_wait(struct trace *trace);
/* The trace has stopped growing: trace_next() now gives all that is left. */
void trace_stop_following(struct trace *trace);

/* The times of the first and last events, or 0. The second takes a walk over all packet headers. */
u64 trace_first_time(const struct trace *trace);
u64 trace_last_time(struct trace *trace);
/* Of a value of a sub-trace's clock. */
u64 trace_time_of(const struct schema *schema, u64 cycles);

/* Fails, naming the file and offset, if damage was met. Further places go to standard error. */
int trace_check(const struct trace *trace);

/* "1,234 events were lost", with gaps too; NULL if none were. The caller frees it. */
char *trace_describe_losses(const struct trace *trace);

#endif
