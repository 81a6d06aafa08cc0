/* SPDX-License-Identifier: MIT */
/*
 * Makes what was written survive a power cut. Each file is synced by itself, since syncfs() would
 * also wait for whatever other programs have written.
 */
#ifndef WISP_COLLECTORD_DURABLE_H
#define WISP_COLLECTORD_DURABLE_H

#include "collectord/collector.h"

/* The most that a session stores between two syncs, but for one frame. */
#define BATCH_BYTES_MAX (32 * MIB)

/* The files and folders that await a sync. They go by path, to hold no descriptors. */
struct unsynced {
	struct map paths;
	int error; /* of a failed sync. The kernel reports that once, and does not write again */
};

void unsynced_add(struct unsynced *unsynced, const char *path);
/* For a file that has grown from @size. */
void unsynced_add_tail(struct unsynced *unsynced, const char *path, u64 size);
/* For a path that is new or gone: also each folder on the way to it. */
void unsynced_add_entry(struct unsynced *unsynced, const char *path);
/*
 * Syncs those that still exist under @at, and then forgets them. If that fails, it cuts off the
 * tails, for the sender to repeat, and fails from then on. It leaves no error line.
 */
int unsynced_flush(struct unsynced *unsynced, int at);

/* As file_replace(), and a power cut leaves the old file or the new. One caller for each file. */
int durable_replace(int folder, const char *name, const void *bytes, size_t size);

#endif
