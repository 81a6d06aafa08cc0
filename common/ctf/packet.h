/* SPDX-License-Identifier: MIT */
/*
 * Writes the packets of a stream. Its file holds whole packets whatever goes wrong, short of a kill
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
#define CTF_FILE_MODE 0640

/* A ring's two streams, of records and of losses, each open with an empty packet. */
#define CTF_OPENING_PACKETS 2

/* A stream's id has its buffer in the high half and its ring in the low. Loss streams add: */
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
	int folder; /* only with a size limit, for the further files; the stream closes it */
	char *name;
	struct ctf_file_limits limits;
	int fd;
	u64 file_number;
	u64 size;
	u64 last_packet; /* its offset */
	struct headroom headroom;

	bool drops_cache; /* set by the owner: evict what is written from the page cache */
	bool refuses_direct;
	u64 cached_from;
	u64 cached; /* bytes written through the cache since then */
};

/* Never opens a file that exists. */
int ctf_stream_create(struct ctf_stream *stream, int folder, const char *name,
		      struct ctf_file_limits limits);
/* Stops short of filling the file system, with -ENOSPC. */
int ctf_stream_append(struct ctf_stream *stream, const struct ctf_packet *packet);
/* Appends @records, which all have one @time, under the header @next. Then advances @next. */
int ctf_stream_put(struct ctf_stream *stream, struct ctf_packet_header *next, u64 time,
		   const struct text *records);
/* Undoes a write that failed half-way. */
void ctf_stream_roll_back(struct ctf_stream *stream);
/*
 * Overwrites the last packet's end time and counts with those that @next would have had. That
 * works on a full disk. The two packets must be of one size.
 */
int ctf_stream_amend(struct ctf_stream *stream, const struct ctf_packet_header *next);
void ctf_stream_close(struct ctf_stream *stream);

/* The name of a stream's file. The caller frees it. */
char *ctf_file_name(const char *stream, struct ctf_file_limits limits, u64 number);

/*
 * Moves *@offset past the whole packets that end by @size, gives the last one's header, and
 * returns how many they are. -EBADMSG if it meets something that is not a packet.
 */
long ctf_skip_packets(int fd, u64 *offset, u64 size, struct ctf_packet_header *last);
/* Cuts a torn packet off a stream's file. Returns as ctf_skip_packets() does. */
long ctf_stream_repair(int fd, struct ctf_packet_header *last);

#endif
