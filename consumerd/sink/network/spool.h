/* SPDX-License-Identifier: MIT */
/*
 * The on-disk queue of what a collector has not acknowledged yet. It is a sequence of frames,
 * exactly as they go on the wire, split between frames into files named for their first position:
 *
 *	| 0000000000400123 .......... | 0000000000800456 ...... |
 *	^ first      ^ acknowledged           ^ being sent      ^ end
 *
 * Any thread appends. One thread reads and acknowledges. Callers act as the spool's owner.
 */
#ifndef WISP_CONSUMERD_SINK_NETWORK_SPOOL_H
#define WISP_CONSUMERD_SINK_NETWORK_SPOOL_H

#include <pthread.h>
#include <sys/uio.h>

#include "common/base/json.h"
#include "common/wire/protocol.h"

#define SPOOL_PARTS_MAX 4

struct spool {
	char *path;
	json_t *manifest; /* {"format", "id", "host", "name", "session", "url", "options"} */
	int folder;	  /* locked */
	int grown;	  /* an eventfd */

	pthread_mutex_t lock;
	VECTOR(u64) files;
	int last_file;
	u64 acknowledged;
	u64 end;
	bool ended; /* its last frame is FRAME_END */

	int read_file;
	u64 read_start;
};

/* Makes the folder @path, with @manifest in it. */
int spool_create(const char *path, json_t *manifest, struct spool **spool);
/* Opens one that was left behind, and cuts off a torn frame. */
int spool_adopt(const char *path, struct spool **spool);
void spool_free(struct spool *spool);
void spool_delete(struct spool *spool);

/* Whole or not at all. -ENOBUFS if more than @bound bytes would then be waiting. */
int spool_append(struct spool *spool, enum frame_type type, const struct iovec *parts, int count,
		 u64 bound);
int spool_append_json(struct spool *spool, enum frame_type type, json_t *body, u64 bound);
/* Appends the last frame; doc/protocol.md explains its members. */
int spool_end(struct spool *spool, bool ship, bool incomplete);

/* Where its first and its last file start. */
u64 spool_first(struct spool *spool);
u64 spool_last(struct spool *spool);
u64 spool_waiting(struct spool *spool); /* bytes that are not acknowledged */

struct spool_extent {
	int fd; /* the spool's, until the next call */
	u64 offset;
	u64 size;
};

/* Where the bytes from @position are, which lies before the end. */
int spool_find(struct spool *spool, u64 position, struct spool_extent *extent);
/* Fails, saying that the file of that extent could not be read. */
int spool_damaged(const struct spool *spool);
/* Reads at least a byte from there. */
ssize_t spool_read(struct spool *spool, u64 position, void *bytes, size_t size);
void spool_acknowledge(struct spool *spool, u64 position);

#endif
