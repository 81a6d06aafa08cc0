// SPDX-License-Identifier: MIT
#include "common/base/format.h"

#include "common/base/error.h"

int format_check(const char *kind, const char *path, u64 found, u64 known)
{
	if (found <= known)
		return 0;
	return fail(-EPROTO,
		    "the %s '%s' has format %llu, but wisp %s knows only up to %llu; upgrade wisp",
		    kind, path, found, WISP_VERSION, known);
}
