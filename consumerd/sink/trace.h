/* SPDX-License-Identifier: MIT */
/*
 * A trace being written: a session's current chunk, or a snapshot. It has a sub-trace, with
 * metadata of its own, for each folder that buffers name. So one user's damage stays that user's.
 *
 * A writer puts one buffer into a trace, as one stream class with a stream for each ring. It
 * numbers packets and keeps the count of losses, its own failures included.
 *
 * Losses and gaps that come without records go to a second stream of the ring's, which has only
 * empty packets: see common/ctf/packet.h. Time cannot go back in a stream, so a loss that is
 * learnt of after a later one gets a further such stream.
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

#define LOSS_STREAMS 4 /* that a writer has for a ring; the next number is recovery's */

static inline u64 loss_stream_id(u64 ring_id, u64 number)
{
	return (ring_id | STREAM_OF_LOSSES) ^ number << LOSS_STREAM_SHIFT;
}

struct buffer;
struct writer;

struct trace {
	struct output *output;
	char *prefix;	      /* of every folder: empty, or a name and a slash */
	struct map subtraces; /* by folder */
};

struct trace *trace_new(struct output *output, const char *prefix);
/* After its writers are closed. Takes NULL too. */
void trace_free(struct trace *trace);
/* Has the sink finish it in @folder, moving it there unless that is its prefix. */
int trace_finish(struct trace *trace, const char *folder);

/*
 * Rewrites the metadata's account of the clock and the coverage, in the sub-traces under the folder
 * @top or, with NULL, in all. Writers store it when they next settle.
 */
void trace_redeclare(struct trace *trace, const char *top);

/* From the control thread. What is written is added to @tallies. */
struct writer *writer_open(struct trace *trace, struct buffer *buffer, struct tally *tallies);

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
