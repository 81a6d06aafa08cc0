/* SPDX-License-Identifier: MIT */
/*
 * Keeps what we write from pushing other programs' files out of the page cache. A page can be
 * dropped only once the disk has it, so a background thread does the waiting.
 */
#ifndef WISP_COMMON_BASE_PAGE_CACHE_H
#define WISP_COMMON_BASE_PAGE_CACHE_H

#include "core/port.h"

/* Never waits, and needs @fd no longer. Returns false if the disk is far behind: ask again. */
bool page_cache_drop(int fd, u64 start, u64 end);

#endif
