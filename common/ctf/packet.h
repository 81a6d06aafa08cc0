/* SPDX-License-Identifier: MIT */
/*
 * The one packet writer. A stream's file holds whole packets whatever goes wrong, short of a kill
 * in the middle of a write, which ctf_stream_repair() undoes.
 *
 * Trace Compass stops reading a file at any empty packet but its first, so no records may follow
 * one.
 */
#ifndef WISP_COMMON_CTF_PACKET_H
#define WISP_COMMON_CTF_PACKET_H

#include "common/base/headroom.h"
#include "common/base/text.h"

#define CTF_MAGIC 0xc1fc1fc1
#define CTF_UUID_SIZE 16

/* A hidden file at the top of a trace, until whoever writes it has finished. */
#define CTF_UNFINISHED_MARK ".recording"
/* Another, if events are missing that no packet could count. */
#define CTF_INCOMPLETE_MARK ".incomplete"
/* Beside it, a sub-trace that is nothing but a gap, for the readers that know no marks. */
#define CTF_GAP_FOLDER ".gap"
#define CTF_GAP_STREAM "gap"
/* In a finished sub-trace: a line "SIZE NAME" for each stream file. */
#define CTF_STREAM_LIST ".streams"

/* A ring's two streams, of records and of losses, each open with an empty packet. */
#define CTF_OPENING_PACKETS 2

/* A stream's id has its buffer in the high half and its ring in the low. One of losses has more: */
#define STREAM_OF_LOSSES (1ULL << 31)
#define LOSS_STREAM_SHIFT 61 /* of its number among the ring's */

struct ctf_packet_header {
	u32 magic;
	u8 uuid[CTF_UUID_SIZE];
	u32 stream_class;
	u64 stream;
	u64 begin;
	u64 end;
	u64 content_bits;
	u64 packet_bits;
	u64 sequence; /* a jump marks a gap of unknown size */
	u64 lost;     /* in this stream so far */
	u32 cpu;
} __packed;

struct ctf_packet {
	struct ctf_packet_header header;
	const void *records;
	size_t size;
	u64 count; /* of records; not stored */
};

/* Fills in the magic number and the sizes. */
void ctf_packet_finish(struct ctf_packet *packet);

/* With a size, a stream is cut into files NAME.0, NAME.1 and so on; with a count, old ones go. */
struct ctf_file_limits {
	u64 size;
	u64 count;
};

struct ctf_stream {
	int folder; /* borrowed */
	char *name;
	struct ctf_file_limits limits;
	int fd;
	u64 file_number;
	u64 size;
	u64 last_packet; /* its offset */
	struct headroom headroom;

	bool spares_cache; /* the owner sets it, to have what is written leave the page cache */
	bool refuses_direct;
	u64 cached_from;
	u64 cached; /* bytes written through the cache since then */
};

/* Never opens a file that exists. */
int ctf_stream_create(struct ctf_stream *stream, int folder, const char *name,
		      struct ctf_file_limits limits);
/* Stops short of filling the file system, with -ENOSPC. */
int ctf_stream_append(struct ctf_stream *stream, const struct ctf_packet *packet);
/* Undoes a write that failed half-way. */
void ctf_stream_take_back(struct ctf_stream *stream);
/* Raises the last packet's count of lost events in place, which works on a full disk. */
int ctf_stream_amend_lost(struct ctf_stream *stream, u64 lost);
/* Likewise makes the last packet, which is empty, say what the empty packet @next would have. */
int ctf_stream_amend(struct ctf_stream *stream, const struct ctf_packet_header *next);
void ctf_stream_close(struct ctf_stream *stream);

/* Cuts a torn packet off a stream's file. Returns how many are whole, and gives the last. */
long ctf_stream_repair(int fd, struct ctf_packet_header *last);

/* Whether there is a sub-trace of wisp's own, or a chunk, at the top of @folder. */
bool ctf_holds_a_trace(int folder);
/* Lists the streams of every sub-trace under @folder, if there is room. */
void ctf_list_streams(int folder);

/* Leaves only the first mark. */
void ctf_mark_begun(int folder);
/*
 * Lists the streams of the sub-traces at the top. Then takes the first mark away, or turns it into
 * the second, which works on a full disk.
 */
void ctf_mark_finished(int folder, bool incomplete);
/* Adds the second mark. Returns as mknodat() does. */
int ctf_mark_incomplete(int folder);

/* Replaces `metadata` in one step, so that a reader never sees half a declaration. */
int ctf_metadata_store(int folder, const void *text, size_t size);

#endif
