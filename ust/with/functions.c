// SPDX-License-Identifier: MIT
/*
 * `wisp record --with functions`: the hooks that -finstrument-functions calls. Before a process's
 * first call into a file, it records where that file is, so that readers can name the addresses.
 */
#include <wisp/probe.h>

#include "ust/with/loaded/mappings.h"
#include "ust/with/next.h"

WISP_EVENT(function, entry, (ptr, addr), (ptr, call_site));
WISP_EVENT(function, return, (ptr, addr));
WISP_EVENT(function, mapping, (x64, start), (u64, size), (x64, offset), (str, path),
	   (str, build_id));

void helper_record_mapping(const struct loaded_segment *mapping)
{
	wisp_trace(function, mapping, mapping->start, mapping->size, mapping->offset, mapping->path,
		   mapping->build_id);
}

/* Only another file's functions can come there, and its mapping replaces this one. */
void helper_record_unmapping(uintptr_t start, size_t size)
{
}

EXPORT void __cyg_profile_func_enter(void *function, void *call_site);
EXPORT void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
	if (wisp_enabled(function, mapping))
		mappings_cover(MAPPINGS_EVENT(function), function, function);
	wisp_trace(function, entry, function, call_site);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
	wisp_trace(function, return, function);
}
