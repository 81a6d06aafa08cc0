/* SPDX-License-Identifier: MIT */
/* Wraps the entry points of jemalloc, tcmalloc, mimalloc and others that bypass malloc. */
#ifndef WISP_UST_WITH_MEMORY_EXTENSIONS_H
#define WISP_UST_WITH_MEMORY_EXTENSIONS_H

#include "ust/with/linker/lookup.h"

/* Wraps those that @library has. Returns false if it could not. */
bool extensions_redirect(const struct link_map *library);

#endif
