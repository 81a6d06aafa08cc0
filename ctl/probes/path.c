// SPDX-License-Identifier: MIT
#include "ctl/probes/path.h"

#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/base/path.h"
#include "common/base/text.h"

/* A bare name that is no file here is left for the daemon to look up. */
static char *with_whole_path(const char *text, const char *start)
{
	const char *end = strchrnul(start, ':');
	autofree char *path = strndup(start, end - start), *whole = NULL;
	struct stat status;

	if (*path == '/' ||
	    (!strchr(path, '/') && (stat(path, &status) || !S_ISREG(status.st_mode))))
		return string_copy(text);
	whole = path_absolute(path);
	return string_printf("%.*s%s%s", (int)(start - text), text, whole, end);
}

char *probe_with_whole_path(const char *text)
{
	const char *start = string_after(text, "uprobe:")	     ?:
				    string_after(text, "uretprobe:") ?:
								       string_after(text, "usdt:");

	return start ? with_whole_path(text, start) : string_copy(text);
}

char *place_with_whole_path(const char *text)
{
	return with_whole_path(text, string_after(text, "elf:")		?:
					     string_after(text, "sdt:") ?:
									  text);
}
