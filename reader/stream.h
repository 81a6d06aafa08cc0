/* SPDX-License-Identifier: MIT */
/*
 * One stream of packets, in one file or a series of them, and the decoder of its events. Only the
 * files of this folder use it.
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
	struct packet head; /* its first; it has no class if that is damaged */
	u64 first_cycle;    /* of its events, once it is surveyed */
	u64 last_cycle;
	bool has_time_range;
	bool has_events;
	bool is_cut;	  /* it is shorter than its writer left it, which has been reported */
	bool is_repeated; /* a later file of its stream may have its last events too */
	bool missing;	  /* from its path, so it will not grow */
	bool placed;	  /* in a stream */
	u64 past_sizes[GROWTH_TICKS]; /* while following */
	u64 settled_size;	      /* its size one margin ago */
};

/* See seam.c. Times are in cycles. */
struct file_overlap {
	u64 covered;	 /* the latest end of a packet */
	bool is_open;	 /* the files overlap, and no event has been new yet */
	bool may_repeat; /* this packet's events may come again */
	u64 cycles;	 /* of the last event before it opened */
	u64 hashed_cycles;
	VECTOR(u64) hashes; /* of the events of that time */
	size_t matched;
};

struct stream {
	/* What each event needs. */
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
	struct packet packet; /* the latest; it has no class before the first */
	u64 offset;	      /* of that packet */
	u64 next_offset;
	bool needs_resync; /* the next packet must be searched for */
	bool cut_short;	   /* the file ends inside this packet */
	bool queued;
	bool ended;
	bool in_damage; /* no event has been read since `damage_begin` */
	u64 damage_begin;
	bool in_loss; /* `loss` ends at the next event, at the latest */
	struct trace_hole loss;
	u64 latest_cycles; /* of the events of earlier packets */
	const struct stream_file *packet_file;
	struct stream_file *furthest; /* the file that ends last */
	struct file_overlap overlap;
	u32 number; /* orders events of the same time */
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

/* If not, it is damage that has yet to be reported. */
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

/* Moves to the next packet that has events. False if there is none, or none yet. */
bool stream_next_packet(struct stream *stream);
/* Gives up the current packet from @place on. */
void stream_abandon_packet(struct stream *stream, const u8 *place, const char *cause);
void stream_load_classes(struct stream *stream);
/* The time of the next event, in cycles. */
u64 stream_peek(struct stream *stream);

/* Finds the times of a file's first and last events. It takes a walk over all packet headers. */
void file_find_time_range(struct trace *trace, struct stream_file *file);
void file_measure(struct trace *trace, struct stream_file *file);

/* Measures all files, and gives each new one to a stream. */
void streams_add_new_files(struct trace *trace);
bool files_share_uuid(const struct stream_file *a, const struct stream_file *b);
/* Whether two files of one name were read from the same ring, from the same position on. */
bool files_share_rings(const struct stream_file *a, const struct stream_file *b);

/* The two files are from snapshots of one ring of wisp's. */
void snapshot_losses_join(const struct stream_file *earlier, const struct stream_file *later);
bool snapshot_losses_apply(const struct packet *packet);
/* Whether @packet counts a loss. If so, @unheard is how much of it no other snapshot has counted.
 */
bool snapshot_losses_take(const struct stream_file *file, const struct packet *packet,
			  u64 *uncounted);
/* Whether another snapshot has had this hole, with which @packet of a stream of losses ends. */
bool snapshot_losses_is_repeat(const struct stream_file *file, const struct packet *packet,
			       const struct trace_hole *hole);

/* Before @packet becomes the stream's latest. */
void overlap_take_packet(struct stream *stream, const struct packet *packet);
/* Whether the event just decoded was in an earlier file. */
bool overlap_is_duplicate(struct stream *stream);

/* Finds new sub-traces and files, and measures the known ones. */
int trace_scan(struct trace *trace, bool find_new);
/* Reads the nearest of a collector's clock files at or above a sub-trace, if there is one. */
bool trace_find_clock(const struct trace *trace, const struct schema *schema, struct text *clock);
/* Reads a file that a trace may have beside its streams. False if it has none, or a special one. */
bool trace_read_side_file(int at, const char *path, size_t limit, struct text *content);
/* Against the list that the writer left, if any. With @may_go, old files are being removed. */
void missing_check_streams(struct trace *trace, int folder, const struct schema *schema,
			   bool may_go);
/* Whether @file, in a folder without metadata, is a stream. */
bool missing_check_metadata(struct trace *trace, const char *folder, const char *file);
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
void holes_note_unbounded(struct trace *trace, const struct schema *schema, enum hole_kind kind);
/* Without a @cause it is only a hole. */
void stream_note_damage(struct stream *stream, u64 offset, const char *cause);

#endif
