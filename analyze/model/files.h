/* SPDX-License-Identifier: MIT */
/* What each process's descriptors stand for, followed through open, dup, close, fork and exec. */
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

/* As in the kernel, descriptors that come from one open share it. */
struct open_file {
	struct refcounted ref;
	u64 opened;
	u64 flags;
	u64 pages_ahead; /* brought into the cache but not yet read; for the listener to keep */
	char path[];
};

struct file_use {
	u64 began;
	s32 fd;
	struct open_file *file; /* as last seen; or NULL */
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
	/* For those that the scope picks, whatever their time; or NULL. */
	void (*on_open)(void *state, const struct opening *opening);
	void *state;
	struct hole_index *holes;
	struct map tables;  /* by process */
	struct map pending; /* by thread */
	struct map uses;    /* by thread */
	struct map owners;  /* pids, by the address of their table */
};

void files_listen(struct files *files, struct analysis *analysis);

/* At the entry of a call on a descriptor, which another thread may close while the call lasts. */
struct file_use *files_begin_use(struct files *files, const struct hit *hit, s32 fd);
/* That of the thread's latest call, or NULL. */
const struct file_use *files_use(const struct files *files, const struct thread *thread);

/* Whether @file is still what its descriptor stands for: the trace would show it otherwise. */
bool files_is_current(const struct files *files, const struct thread *thread,
		      const struct open_file *file);

/* False for pipes, sockets, terminals and the like. */
bool path_is_stored(const char *path);
bool file_is_stored(const struct open_file *file); /* false for NULL too */

/* "ENOENT" for a system call's result, or NULL if that is no error. */
const char *error_name(s64 result);

#endif
