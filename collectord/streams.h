/* SPDX-License-Identifier: MIT */
/*
 * The stream files of one session. A file that is opened again is cut back to its last whole
 * packet, whose number then tells which packets are repeats.
 */
#ifndef WISP_COLLECTORD_STREAMS_H
#define WISP_COLLECTORD_STREAMS_H

#include "collectord/durable.h"

#define STREAMS_OPEN_MAX 4096 /* past it, the oldest is closed until it is needed again */

struct stored_stream {
	const char *path;
	u64 number; /* counts up as streams are opened */
	struct ctf_stream file;
	u64 next_sequence;
	s64 listed_file; /* the last file whose directory entry was queued for a sync, or -1 */
};

/* Zeroed is empty. */
struct streams {
	struct map open; /* by path */
	u64 opened;
};

/* @path is below the folder @top. The stream is valid until the next call. */
int streams_get(struct streams *streams, int top, const char *path, struct ctf_file_limits limits,
		struct stored_stream **stream);
int stream_append(struct stored_stream *stream, const struct ctf_packet *packet);
/* After each packet, even a repeat: a killed collector may have stored it and not synced it. */
void stream_await_sync(struct stored_stream *stream, int top, bool is_repeat,
		       struct unsynced *unsynced);
void streams_close(struct streams *streams, const char *path);
void streams_close_all(struct streams *streams);

#endif
