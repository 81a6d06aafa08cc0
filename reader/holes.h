/* SPDX-License-Identifier: MIT */
/*
 * Holes: periods in which a trace may lack events, for any reason. The reader reports a hole before
 * it returns any event later than the hole's start, unless it is following a growing trace.
 */
#ifndef WISP_READER_HOLES_H
#define WISP_READER_HOLES_H

#include "reader/schema.h"

#define ALL_CPUS (~0U)

enum hole_kind {
	HOLE_LOSS,	/* the tracer counted what it dropped */
	HOLE_GAP,	/* the tracer dropped an unknown number of events */
	HOLE_DAMAGE,	/* the data was written, but cannot be read */
	HOLE_UNWRITTEN, /* before, between or after the stored parts of a stream */
};

struct trace_hole {
	u64 begin;  /* events may be missing strictly between the two */
	u64 end;    /* may be ~0ULL */
	u64 events; /* HOLE_LOSS only */
	u32 cpu;    /* or ALL_CPUS */
	enum hole_kind kind;
	const struct schema *schema;	   /* NULL for all sub-traces */
	const struct stream_class *stream; /* NULL for all of the schema's streams */
};

#endif
