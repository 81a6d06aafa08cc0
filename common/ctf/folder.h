/* SPDX-License-Identifier: MIT */
/*
 * Writes the folders of a trace: its sub-traces, its chunks, and the hidden files that say how it
 * ended. The daemon, the collector and the monitor's archive all store through this and packet.h.
 * Descriptors are borrowed, and no path follows a link.
 */
#ifndef WISP_COMMON_CTF_FOLDER_H
#define WISP_COMMON_CTF_FOLDER_H

#include "common/ctf/packet.h"

#define CTF_FOLDER_MODE 0750
#define CTF_CHUNKS_FOLDER "archives"

/* A hidden file at the top of a trace, until whoever writes it has finished. */
#define CTF_UNFINISHED_MARK ".recording"
/* Another, if events are missing that no packet could count. */
#define CTF_INCOMPLETE_MARK ".incomplete"
/* Beside it, a sub-trace that is nothing but a gap, for the readers that know no marks. */
#define CTF_GAP_FOLDER ".gap"
#define CTF_GAP_STREAM "gap"
/* In a finished sub-trace: a line "SIZE NAME" for each stream file. */
#define CTF_STREAM_LIST ".streams"

/* Opens a sub-trace's or a chunk's folder, and makes it if it is missing. The caller closes it. */
int ctf_folder_open(int top, const char *path);

/* Replaces `metadata` in one step, so that a reader never sees half a declaration. */
int ctf_metadata_store(int folder, const void *text, size_t size);

/* Starts the metadata of a sub-trace with one stream, timed in ns since 1970. Gives its @header. */
void ctf_declare_wall_clock_trace(struct text *metadata, const char *domain, const char *name,
				  struct ctf_packet_header *header);

/* Replaces the stream @name with one that is only a gap. @header has its uuid, class and id. */
int ctf_gap_store(int folder, const char *name, struct ctf_packet_header header, u64 begin,
		  u64 end);

/* Writes CTF_STREAM_LIST in each sub-trace under @folder that lacks it, if there is room. */
void ctf_list_streams(int folder);

/* Moves the folders @names, a NULL-ended list, from @top into @chunk. */
int ctf_chunk_move(int top, const char *chunk, const char *const *names);
/* A chunk that is already gone is no error. */
int ctf_chunk_remove(int top, const char *chunk);

/* Adds CTF_UNFINISHED_MARK and removes the other marks. Returns as mknodat() does. */
int ctf_mark_begun(int top);
bool ctf_is_unfinished(int top);
/* Removes that mark, or renames it to CTF_INCOMPLETE_MARK, which works on a full disk. */
void ctf_mark_finished(int top, bool incomplete);
/* Adds CTF_INCOMPLETE_MARK. Returns as mknodat() does. */
int ctf_mark_incomplete(int top);

#endif
