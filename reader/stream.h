/* SPDX-License-Identifier: MIT */
/*
 * The reader's internals: a CTF stream, its files and packets, and the state of decoding it. The
 * trace owns them all. Outside reader/, only the CTF export uses this header.
 */
#ifndef WISP_READER_STREAM_H
#define WISP_READER_STREAM_H

#include "common/base/units.h"
#include "common/ctf/compress/pack.h"
#include "common/ctf/packet.h"
#include "reader/trace.h"
#include "reader/window.h"

#define NOT_GIVEN (~0ULL)
#define GROWTH_TICKS 8
#define OVERLAP_EVENTS_MAX (1 << 20)

struct packet {
	const struct stream_class *class;
	u64 instance;
	u64 header_bits;
	u64 content_bits;
	u64 header_size; /* these are in bytes, rounded up */
	u64 content_size;
	u64 size;
	u64 begin; /* in cycles, like the end */
	u64 end;
	u64 sequence;
	u64 discarded;
	u64 discarded_mask;
	u32 cpu;
};

struct stream_file {
	struct inode inode;
	struct trace *trace;
	char *path; /* where it was last seen */
	struct schema *schema;
	u64 size;
	u64 consumed;
	struct packet head; /* the first packet; its class is NULL if it is damaged */
	u64 first_cycle;    /* of its events; see file_find_time_range() */
	u64 last_cycle;
	bool has_time_range;
	bool has_events;
	bool is_cut;		      /* shorter than the writer left it; already reported */
	bool is_repeated;	      /* a later file of its stream may repeat its last events */
	bool missing;		      /* no longer at its path, so it will not grow */
	bool placed;		      /* it has been added to a stream */
	u64 past_sizes[GROWTH_TICKS]; /* while following */
	u64 settled_size;	      /* its size one follow_margin ago */
};

/* The state of overlap.c. Times are in cycles. */
struct file_overlap {
	u64 covered;	 /* the latest end of a packet */
	bool is_open;	 /* files overlap here, and no new event has come yet */
	bool may_repeat; /* a later file may repeat this packet's events */
	u64 cycles;	 /* the time of the last event before the overlap */
	u64 hashed_cycles;
	VECTOR(u64) hashes; /* of the events at `hashed_cycles` */
	size_t matched;
};

struct stream {
	/* The hot fields, used for every event. */
	const u8 *at;
	uintptr_t quick_end; /* `end`, or 0 if this packet's events need more than decoding */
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
	u8 bit;		      /* of `at`, where a walked event ended inside a byte */
	struct text numbers;  /* of the latest event, if it was walked */
	struct text unpacked; /* the latest packet, if it is compressed */
	struct packet packet; /* the current one; its class is NULL before the first */
	u64 offset;	      /* of that packet */
	u64 next_offset;
	bool needs_resync; /* after damage: search for the next packet's magic number */
	bool cut_short;	   /* the file ends inside this packet */
	bool queued;
	bool ended;
	bool in_damage; /* no event has been read since `damage_begin` */
	u64 damage_begin;
	bool in_loss; /* `loss` is open, and ends no later than the next event */
	struct trace_hole loss;
	u64 latest_cycles; /* of the events of earlier packets */
	const struct stream_file *packet_file;
	struct stream_file *furthest; /* the file that ends last */
	struct file_overlap overlap;
	u32 number; /* breaks ties between events with equal times */
	struct event event;
};

static inline struct stream_file *stream_file(const struct stream *stream)
{
	return stream->files.items[stream->file_index];
}

static inline bool packet_is_empty(const struct packet *packet)
{
	return packet->content_bits <= packet->header_bits;
}

static inline bool packet_is_of_losses(const struct schema *schema, const struct packet *packet)
{
	return schema->is_wisp && packet->instance != NOT_GIVEN &&
	       packet->instance & STREAM_OF_LOSSES;
}

/* If false, a file that ends inside a packet must be reported as damaged. */
static inline bool file_may_end_anywhere(const struct stream_file *file)
{
	return file->schema->unfinished || file->is_cut;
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

static inline double class_frequency(const struct stream_class *class)
{
	return class->frequency == SECOND ? 0 : class->frequency;
}

static inline u64 class_origin(const struct stream_class *class)
{
	return (u64) class->schema->origin + class->origin;
}

static inline u64 class_time(const struct stream_class *class, u64 cycles)
{
	return cycles_to_time(cycles, class_frequency(class), class_origin(class));
}

/* -EAGAIN if the file ends inside the header. */
int packet_read(struct trace *trace, struct window *window, const struct stream_file *file,
		u64 offset, struct packet *packet);
/* Moves *@offset on to the next valid header, past damage. -ENOENT if there is none. */
int packet_search(struct trace *trace, struct window *window, const struct stream_file *file,
		  u64 *offset, struct packet *packet);

/* Moves to the next packet that has events. False if there is none, or none yet. */
bool stream_next_packet(struct stream *stream);
/* Skips the rest of the current packet, from @place on, as damaged. */
void stream_abandon_packet(struct stream *stream, const u8 *place, const char *cause);
void stream_load_classes(struct stream *stream);
/* The time of the next event, in cycles. */
u64 stream_peek(struct stream *stream);

/* Finds the times of a file's first and last events, by reading all its packet headers. */
void file_find_time_range(struct trace *trace, struct stream_file *file);
void file_measure(struct trace *trace, struct stream_file *file);

/* Updates the sizes of all files, and adds each new file to a stream. */
void streams_add_new_files(struct trace *trace);
bool files_share_uuid(const struct stream_file *a, const struct stream_file *b);
/* Whether two files of one group came from the same ring, and so share its positions. */
bool files_share_rings(const struct stream_file *a, const struct stream_file *b);

/* Records that the two files are snapshots of the same wisp ring. */
void snapshot_losses_join(const struct stream_file *earlier, const struct stream_file *later);
bool snapshot_losses_apply(const struct packet *packet);
/* Whether @packet reports a loss. @uncounted gets the part that no other snapshot has. */
bool snapshot_losses_take(const struct stream_file *file, const struct packet *packet,
			  u64 *uncounted);
/* Whether another snapshot has reported this hole, from @packet of a loss stream. */
bool snapshot_losses_is_repeat(const struct stream_file *file, const struct packet *packet,
			       const struct trace_hole *hole);

/* Call before @packet becomes the stream's current one. */
void overlap_take_packet(struct stream *stream, const struct packet *packet);
/* Whether the event just decoded was in an earlier file. */
bool overlap_is_duplicate(struct stream *stream);

/* Finds new sub-traces and files, and measures the known ones. */
int trace_scan(struct trace *trace, bool find_new);
/* Reads the collector's clock file in or above a sub-trace's folder, if there is one. */
bool trace_find_clock(const struct trace *trace, const struct schema *schema, struct text *clock);
/* Reads an optional file beside the streams. False if it is missing or not a regular file. */
bool trace_read_side_file(int at, const char *path, size_t limit, struct text *content);
/* Checks the files against the writer's list, if any. With @may_go, some may be deleted. */
void missing_check_streams(struct trace *trace, int folder, const struct schema *schema,
			   bool may_go);
/* For a folder without metadata: reports damage and returns true if @file is a stream. */
bool missing_check_metadata(struct trace *trace, const char *folder, const char *file);
void trace_align_hosts(struct trace *trace);
void trace_reload_schema(struct trace *trace, struct schema *schema);
void trace_note_damage(struct trace *trace, const char *path, u64 offset, const char *cause);

/* In holes.c. Call before the first event. */
void holes_start(struct trace *trace);
/* Call for each file, before any stream is read. */
void holes_note_first_packet(const struct schema *schema, const struct packet *packet);
/* Call before @packet becomes the stream's current one, like overlap_take_packet(). */
void holes_take_packet(struct stream *stream, struct packet *packet);
/* Call at the first event after a loss or damage, and after the stream's last event. */
void holes_end_at(struct stream *stream, u64 time);
void holes_end_stream(struct stream *stream);
/* Adds a hole that covers all of @schema's events, at all times. */
void holes_note_unbounded(struct trace *trace, const struct schema *schema, enum hole_kind kind);
/* Opens a hole for damage. With a NULL @cause, the damage itself is not listed again. */
void stream_note_damage(struct stream *stream, u64 offset, const char *cause);

#endif
