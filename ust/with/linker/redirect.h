/* SPDX-License-Identifier: MIT */
/*
 * Wraps functions that only some programs have. A helper must not export those:
 * programs look for mallocx or tc_malloc to learn which allocator they have, and an exported
 * operator new would take the place of a plug-in's own.
 *
 * So the library's own symbol is made to name the wrapper, for all that is bound from now on, and
 * the pointers that the linker has filled in already are changed. No code is patched. It is done
 * once, as the program starts, and takes the lock of dl_iterate_phdr.
 */
#ifndef WISP_UST_WITH_LINKER_REDIRECT_H
#define WISP_UST_WITH_LINKER_REDIRECT_H

#include "ust/with/linker/lookup.h"

struct redirection {
	const char *name;
	void *wrapper;
	void **next; /* receives the library's function, unless an earlier library's is there */
};

/* Redirects those that @library defines. Returns false if the kernel forbids any of it. */
bool redirect(const struct link_map *library, const struct redirection *list, size_t count);

/* Fills in the program headers of a loaded file. */
void file_headers(const struct link_map *file, struct dl_phdr_info *headers);

#endif
