/* SPDX-License-Identifier: MIT */
/*
 * Finds functions in the tables of the loaded files, as dlsym would. But dlsym takes a lock that
 * dlopen holds while constructors run, allocates, and replaces the program's dlerror(). Nothing
 * here does any of that, so it works in any thread, in a signal handler and before libc has
 * started.
 *
 * The files that a program starts with come first in the linker's list, and are never unloaded. A
 * walk that ends among them, as any does for a function of libc, cannot meet a dlclose.
 */
#ifndef WISP_UST_WITH_LINKER_LOOKUP_H
#define WISP_UST_WITH_LINKER_LOOKUP_H

#include <link.h>

#include "core/port.h"

#pragma weak _DYNAMIC /* a static program has none */

/* The head of the linker's list: the program. */
const struct link_map *linker_files(void);

static inline bool file_is_this_helper(const struct link_map *file)
{
	return file->l_ld == _DYNAMIC;
}

/* An entry of the dynamic section, as a number or as an address; 0 if there is none. */
size_t file_number(const struct link_map *file, s64 tag);
const void *file_table(const struct link_map *file, s64 tag);

/* The default version of a function that the file defines, or NULL. */
const Elf64_Sym *file_symbol(const struct link_map *file, const char *name);
void *file_function(const struct link_map *file, const char *name);

/* The first file from @file on that defines @name, other than this helper; or NULL. */
const struct link_map *linker_definer(const struct link_map *file, const char *name);

/* The function that this helper wraps, or NULL. */
void *linker_next(const char *name);

#endif
