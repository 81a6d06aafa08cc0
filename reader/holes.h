/* SPDX-License-Identifier: MIT */
/*
 * The stretches of time in which a trace may lack events. The reader finds each no later than it
 * gives the first event after the hole's beginning, unless it is following a growing trace.
 */
#ifndef WISP_READER_HOLES_H
#define WISP_READER_HOLES_H

#include "reader/schema.h"

#define ALL_CPUS (~0U)

enum hole_kind {
	HOLE_LOSS,	/* the tracer counted what it dropped */
	HOLE_GAP,	/* it could only say that something is missing */
	HOLE_DAMAGE,	/* it was written, and cannot be read */
	HOLE_UNWRITTEN, /* before, between or after the stored parts of a stream */
};

struct trace_hole {
	u64 begin;  /* events may be missing strictly between the two */
	u64 end;    /* may be ~0ULL */
	u64 events; /* HOLE_LOSS only */
	u32 cpu;    /* or ALL_CPUS */
	enum hole_kind kind;
	const struct schema *schema;	   /* NULL: any */
	const struct stream_class *stream; /* NULL: all of the schema's */
};

#endif
