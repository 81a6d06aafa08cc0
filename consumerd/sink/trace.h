/* SPDX-License-Identifier: MIT */
/*
 * Turns spans of records into CTF packets and metadata, and passes them to a sink.
 *
 * A sink_trace is a session's current chunk, or a snapshot. It owns a sub-trace for each folder
 * that its buffers name. Each has its own metadata, so one user's bad data cannot spoil another's.
 *
 * A writer stores one buffer, as one stream class with a stream for each ring. It numbers the
 * packets and counts lost events, including those that the sink failed to store.
 *
 * Losses and gaps that come without records go to a separate stream for the ring, which has only
 * empty packets (common/ctf/packet.h says why). Time cannot go back in a stream, so a loss that is
 * reported after a later one goes to a further such stream.
 */
#ifndef WISP_CONSUMERD_SINK_TRACE_H
#define WISP_CONSUMERD_SINK_TRACE_H

#include <pthread.h>

#include "common/base/map.h"
#include "consumerd/drain/holes.h"
#include "consumerd/drain/ring_reader.h"
#include "consumerd/session/channel.h"
#include "consumerd/sink/direct.h"
#include "consumerd/sink/sink.h"

#define LOSS_STREAMS 4 /* for each ring; recovery uses the next number */

static inline u64 loss_stream_id(u64 ring_id, u64 number)
{
	return (ring_id | STREAM_OF_LOSSES) ^ number << LOSS_STREAM_SHIFT;
}

struct buffer;
struct writer;

struct sink_trace {
	struct output *output;
	char *prefix;	      /* of every folder: empty, or a name and a slash */
	struct map subtraces; /* by folder */
};

struct sink_trace *trace_new(struct output *output, const char *prefix);
/* After its writers are closed. Takes NULL too. */
void trace_free(struct sink_trace *trace);
/* Has the sink finish it in @folder. Without a prefix, its sub-traces are first moved there. */
int trace_finish(struct sink_trace *trace, const char *folder);
/* The same in two steps. A new trace may begin in the output after the first. */
int trace_move(struct sink_trace *trace, const char *folder);
void trace_seal(struct output *output, const char *folder);

/*
 * Updates the clock and the coverage in the metadata of the sub-traces under the folder @top or,
 * with NULL, of all. The next writer_settle() stores it.
 */
void trace_redeclare(struct sink_trace *trace, const char *top);

/* From the control thread or its helper. What is written is added to @tallies. */
struct writer *writer_open(struct sink_trace *trace, struct buffer *buffer, struct tally *tallies);

/* Each ring has one caller at a time for these four. Returns whether the records were stored. */
bool writer_put(struct writer *writer, u32 ring, const struct ring_span *span);
void writer_put_hole(struct writer *writer, u32 ring, const struct hole *hole);
/* Where the ring's first stream of losses ends. */
u64 writer_counted_until(const struct writer *writer, u32 ring);
/* Stores the count of losses that an earlier failure kept out of the ring's stream. */
void writer_retry(struct writer *writer, u32 ring);

/*
 * Stores all of the spans, or returns false and has counted nothing: writer_put() then deals with
 * whatever is wrong. Each must have records. It waits for the disk; see consumerd/drain/bulk.h.
 */
#define WRITER_BULK_MAX (CTF_DIRECT_PACKETS_MAX - 1)
bool writer_takes_bulk(const struct writer *writer);
bool writer_put_bulk(struct writer *writer, u32 ring, const struct ring_span *spans, u32 count);

/* The same as writer_retry(), for all rings and the metadata. It needs the writer to itself. */
void writer_settle(struct writer *writer);
void writer_close(struct writer *writer); /* takes NULL too */

#endif
