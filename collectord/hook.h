/* SPDX-License-Identifier: MIT */
/*
 * Runs --on-chunk's program for each finished chunk, until it succeeds. The queue is also on disk,
 * a file for each chunk, so it outlives the collector. Paths start at the collector's folder.
 */
#ifndef WISP_COLLECTORD_HOOK_H
#define WISP_COLLECTORD_HOOK_H

#include "collectord/collector.h"

int hooks_start(void);
/* Ends the programs that are running. Their chunks stay queued. */
void hooks_stop(void);

/* The job waits for hooks_release() of its session, since the program may remove the folder. */
int hook_queue(const char *chunk);
void hooks_release(const char *session);

/* At once, or if the chunk is queued, after the program has succeeded. */
int hook_remove_chunk(const char *chunk);

#endif
