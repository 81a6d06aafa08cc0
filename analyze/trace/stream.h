/* SPDX-License-Identifier: MIT */
/*
 * One stream of packets, in one file or a series of them, and the decoder of its events. Only the
 * files of this folder use it.
 */
#ifndef WISP_ANALYZE_TRACE_STREAM_H
#define WISP_ANALYZE_TRACE_STREAM_H

#include "analyze/trace/trace.h"
#include "analyze/trace/window.h"
#include "common/base/units.h"
#include "common/compress/pack.h"

#define NOT_GIVEN (~0ULL)

struct packet {
	const struct stream_class *class;
	u64 instance;
	u64 header_size;
	u64 content_size;
	u64 size;
	u64 begin; /* in cycles, like the end */
	u64 end;
	u64 sequence;
	u64 discarded;
	u64 discarded_mask;
	u32 cpu;
};

struct stream {
	/* What each event needs. */
	const u8 *at;
	const u8 *end;
	u64 cycles;
	u64 last_cycle;
	struct header_plan plan;
	struct event_class *const *classes;
	size_t class_count;
	double frequency; /* 0 when a cycle is a nanosecond */
	u64 origin;

	struct trace *trace;
	VECTOR(struct stream_file *) files;
	size_t file_index;
	struct window window;
	struct text unpacked; /* the latest packet, if it is compressed */
	struct packet packet; /* the latest; it has no class before the first */
	u64 offset;	      /* of that packet */
	u64 next_offset;
	bool lost_its_place; /* the next packet must be searched for */
	bool cut_short;	     /* the file ends inside this packet */
	bool queued;
	bool ended;
	bool in_damage; /* no event has been read since `damage_begin` */
	u64 damage_begin;
	struct hole loss; /* if it has events, it ends at the packet's first */
	u64 skip_before;  /* in cycles */
	u64 stream_id;
	u64 instance;
	u32 number; /* orders events of the same time */
	struct event event;
};

static inline struct stream_file *stream_file(const struct stream *stream)
{
	return stream->files.items[stream->file_index];
}

/* The same arithmetic as babeltrace2's, so that both print the same nanosecond. */
static inline u64 cycles_to_time(u64 cycles, double frequency, u64 origin)
{
	double time;

	if (!frequency)
		return origin + cycles;
	time = 1e9 * (double)(s64)cycles / frequency;
	return origin + (likely(__builtin_fabs(time) < 0x1p63) ? (s64)time : INT64_MAX);
}

static inline double schema_frequency(const struct schema *schema)
{
	return schema->frequency == SECOND ? 0 : schema->frequency;
}

static inline u64 schema_time(const struct schema *schema, u64 cycles)
{
	return cycles_to_time(cycles, schema_frequency(schema), schema->origin);
}

/* -EAGAIN if the file ends inside the header. */
int packet_read(struct trace *trace, struct window *window, const struct stream_file *file,
		u64 offset, struct packet *packet);

/* Moves to the next packet that has events. False if there is none, or none yet. */
bool stream_next_packet(struct stream *stream);
/* Gives up the current packet from @place on. */
void stream_abandon_packet(struct stream *stream, const u8 *place, const char *cause);
void stream_load_classes(struct stream *stream);

/* Finds new sub-traces and files, and measures the known ones. */
int trace_scan(struct trace *trace, bool find_new);
/* Reads the nearest of a collector's clock files at or above a sub-trace, if there is one. */
bool trace_find_clock(const struct trace *trace, const struct schema *schema, struct text *clock);
void trace_align_hosts(struct trace *trace);
void trace_reload_schema(struct trace *trace, struct schema *schema);
void trace_note_damage(struct trace *trace, const char *path, u64 offset, const char *cause);

/* In holes.c. Before the first event: */
void holes_start(struct trace *trace);
/* For each file, before any stream is read: */
void holes_note_first_packet(const struct schema *schema, const struct packet *packet);
/* Before @packet becomes the stream's latest: */
void holes_take_packet(struct stream *stream, struct packet *packet);
/* At the first event after a loss or damage, and after the last of all: */
void holes_end_at(struct stream *stream, u64 time);
void holes_end_stream(struct stream *stream);
/* Any of @schema's events may be missing. */
void holes_note_whole(struct trace *trace, const struct schema *schema, enum hole_kind kind);
void stream_note_damage(struct stream *stream, u64 offset, const char *cause);

#endif
