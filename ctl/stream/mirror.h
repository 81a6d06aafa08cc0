/* SPDX-License-Identifier: MIT */
/*
 * A collector's traces, copied into a temporary folder for the one reader. A child process does the
 * copying and deletes the folder when this process is gone, however that ends.
 */
#ifndef WISP_CTL_STREAM_MIRROR_H
#define WISP_CTL_STREAM_MIRROR_H

#include "core/port.h"

/*
 * If @path is a collector's URL, replaces it with the folder, once that has all there is so far.
 * If it is to @follow, the folder then grows like one that a daemon is recording in.
 */
int mirror_start(char **path, bool follow);

/* Fails if following has broken off. */
int mirror_check(void);

#endif
