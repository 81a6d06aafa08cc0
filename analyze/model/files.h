/* SPDX-License-Identifier: MIT */
/*
 * Tracks which file each descriptor of each process refers to, through open, dup, close, fork and
 * exec. A report embeds a struct files, and the analysis's pool frees its contents.
 */
#ifndef WISP_ANALYZE_MODEL_FILES_H
#define WISP_ANALYZE_MODEL_FILES_H

#include "analyze/model/analysis.h"
#include "analyze/model/cow_array.h"

/* System calls, as lists for CALLS() and for `wisp record`. */
#define OPENS "open,openat,openat2,creat"
#define DUPS "dup,dup2,dup3,fcntl"
#define CLOSES "close,close_range"
#define READS "read,readv,pread64,preadv,preadv2,sendfile64,copy_file_range"
#define WRITES "write,writev,pwrite64,pwritev,pwritev2"

#define FILES_RECORD "--syscall=" OPENS "," DUPS "," CLOSES, PROCESS_RECORD

/* A pattern for their events, where @stage is "entry" or "exit". */
#define CALLS(stage, names) "*syscall_" stage "_{" names "} "

/* Shared by all descriptors that come from one open, like the kernel's struct file. */
struct open_file {
	struct refcounted ref;
	u64 opened;
	u64 flags;
	u64 pages_ahead; /* cached but not yet read; the listener maintains it */
	char path[];
};

struct file_use {
	u64 began;
	s32 fd;
	struct open_file *file; /* the descriptor's file at the call's entry; or NULL */
	bool is_write;		/* for the listener to set */
};

/* A finished attempt to open a file. */
struct opening {
	struct thread *thread;
	u64 time;
	u64 duration;
	const char *path;
	u64 flags; /* NO_FLAGS if the trace lacks them */
	s64 result;
};

#define NO_FLAGS (1ULL << 63)

struct files {
	/* Optional. Called for opens that match the scope's process and filter, at any time. */
	void (*on_open)(void *state, const struct opening *opening);
	void *state;
	struct hole_index *holes;
	struct map tables;  /* by process */
	struct map pending; /* by thread */
	struct map uses;    /* by thread */
	struct map owners;  /* pids, by the address of their table */
};

void files_listen(struct files *files, struct analysis *analysis);

/* Call at the entry of a system call on @fd. Keeps the file, as another thread may close it. */
struct file_use *files_begin_use(struct files *files, const struct hit *hit, s32 fd);
/* The use by the thread's latest system call, or NULL. */
const struct file_use *files_use(const struct files *files, const struct thread *thread);

/* Whether its descriptor surely still refers to @file: no close or dup can be missing. */
bool files_is_current(const struct files *files, const struct thread *thread,
		      const struct open_file *file);

/* False for pipes, sockets, terminals and the like. */
bool path_is_stored(const char *path);
bool file_is_stored(const struct open_file *file); /* false for NULL too */

/* "ENOENT" for a system call's result, or NULL if that is no error. */
const char *error_name(s64 result);

#endif
