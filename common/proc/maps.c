// SPDX-License-Identifier: MIT
#include "common/proc/maps.h"

#include <sys/sysmacros.h>

#include "common/base/error.h"
#include "common/proc/process.h"

/* A line reads "START-END RIGHTS OFFSET MAJOR:MINOR INODE PATH". */
int process_read_maps(pid_t pid, bool only_code, struct code_maps *maps)
{
	int error = process_read(pid, "maps", &maps->text);
	char *rest = error ? NULL : maps->text.bytes, *line;

	maps->count = 0;
	if (!error && !maps->text.length)
		return fail(-ESRCH, "process %d has exited, or is a thread of the kernel", pid);
	while ((line = strsep(&rest, "\n"))) {
		struct code_map map;
		u32 major, minor;
		char rights[5];
		int path;

		if (sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &map.start, &map.end, rights,
			   &map.offset, &major, &minor, &map.inode, &path) != 7 ||
		    (only_code && !strchr(rights, 'x')))
			continue;
		map.path = line + path;
		map.device = makedev(major, minor);
		*vector_add(maps) = map;
	}
	return error;
}

void code_maps_free(struct code_maps *maps)
{
	free(maps->items);
	text_free(&maps->text);
}

bool process_maps_file(pid_t pid, const char *part)
{
	automaps struct code_maps maps = {};

	process_read_maps(pid, false, &maps);
	vector_for_each(map, &maps)
		if (strstr(map->path, part))
			return true;
	return false;
}
