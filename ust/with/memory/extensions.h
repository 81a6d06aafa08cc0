/* SPDX-License-Identifier: MIT */
/* The ways into jemalloc, tcmalloc, mimalloc and their like that do not lead through malloc. */
#ifndef WISP_UST_WITH_MEMORY_EXTENSIONS_H
#define WISP_UST_WITH_MEMORY_EXTENSIONS_H

#include "ust/with/linker/lookup.h"

/* Stands in front of those that @library has. Returns false if it could not. */
bool extensions_redirect(const struct link_map *library);

#endif
