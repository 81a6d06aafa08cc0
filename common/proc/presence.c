// SPDX-License-Identifier: MIT
#include "common/proc/presence.h"

#include <sys/stat.h>

#include "common/proc/maps.h"
#include "common/proc/process.h"
#include "common/wire/control.h"

struct presence_search {
	bool has_library;
	enum presence by_page; /* what the first shared page shows; UNKNOWN until one is found */
};

static void inspect_mapping(const struct code_map *map, void *data)
{
	struct presence_search *search = data;
	char prefix[WISP_SHM_PATH_MAX];
	struct stat shm;

	search->has_library |= !!strstr(map->path, "/libwisp.so");
	if (search->by_page || !strstr(map->path, "/shm/wisp-") || !strstr(map->path, "/page"))
		return;
	wisp_put_folder_prefix(prefix, place_tag());
	if (!strstr(map->path, prefix))
		search->by_page = PRESENCE_ELSEWHERE;
	else if (!stat(WISP_SHM_ROOT, &shm) && shm.st_dev == map->device)
		search->by_page = PRESENCE_HERE;
	else
		search->by_page = PRESENCE_CUT_OFF;
}

enum presence presence_of(pid_t pid)
{
	struct presence_search search = {};

	if (process_for_each_mapping(pid, inspect_mapping, &search))
		return PRESENCE_UNKNOWN;
	return search.by_page ?: search.has_library ? PRESENCE_CUT_OFF : PRESENCE_NONE;
}

void program_for_each_traced(void (*visit)(pid_t pid, void *data), void *data)
{
	autofree pid_list everyone = {};

	process_family(0, &everyone);
	vector_for_each(pid, &everyone)
		if (presence_of(*pid) == PRESENCE_HERE)
			visit(*pid, data);
}
