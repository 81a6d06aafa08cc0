// SPDX-License-Identifier: MIT
#include "common/proc/presence.h"

#include <sys/sysmacros.h>

#include "common/proc/maps.h"
#include "common/wire/control.h"

static bool is_in_our_shm(const char *line)
{
	struct stat shm;
	u32 high, low;

	return sscanf(line, "%*s %*s %*s %x:%x", &high, &low) == 2 && !stat(WISP_SHM_ROOT, &shm) &&
	       shm.st_dev == makedev(high, low);
}

enum presence presence_of(pid_t pid)
{
	autotext struct text maps = {};
	char prefix[WISP_SHM_PATH_MAX], *rest, *line;
	bool has_library = false;

	if (process_read(pid, "maps", &maps) || !maps.length)
		return PRESENCE_UNKNOWN;
	wisp_put_folder_prefix(prefix, place_tag());
	for (rest = maps.bytes; (line = strsep(&rest, "\n"));) {
		has_library |= !!strstr(line, "/libwisp.so");
		if (!strstr(line, "/shm/wisp-") || !strstr(line, "/page"))
			continue;
		if (!strstr(line, prefix))
			return PRESENCE_ELSEWHERE;
		return is_in_our_shm(line) ? PRESENCE_HERE : PRESENCE_CUT_OFF;
	}
	return has_library ? PRESENCE_CUT_OFF : PRESENCE_NONE;
}

void program_for_each_traced(void (*visit)(pid_t pid, void *data), void *data)
{
	autofree pid_list everyone = {};

	process_family(0, &everyone);
	vector_for_each(pid, &everyone)
		if (presence_of(*pid) == PRESENCE_HERE)
			visit(*pid, data);
}
