// SPDX-License-Identifier: MIT
#include "common/proc/presence.h"

#include <sys/stat.h>

#include "common/proc/maps.h"
#include "common/proc/process.h"
#include "common/wire/control.h"

enum presence presence_of(pid_t pid)
{
	automaps struct code_maps maps = {};
	char prefix[WISP_SHM_PATH_MAX];
	bool has_library = false;
	struct stat shm;

	if (process_read_maps(pid, false, &maps))
		return PRESENCE_UNKNOWN;
	vector_for_each(map, &maps) {
		has_library |= !!strstr(map->path, "/libwisp.so");
		if (!strstr(map->path, "/shm/wisp-") || !strstr(map->path, "/page"))
			continue;
		wisp_put_folder_prefix(prefix, place_tag());
		if (!strstr(map->path, prefix))
			return PRESENCE_ELSEWHERE;
		return !stat(WISP_SHM_ROOT, &shm) && shm.st_dev == map->device ? PRESENCE_HERE :
										 PRESENCE_CUT_OFF;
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
