// SPDX-License-Identifier: MIT
#include "common/proc/maps.h"

#include <sys/sysmacros.h>

#include "common/base/error.h"
#include "common/proc/process.h"

/* A line reads "START-END RIGHTS OFFSET MAJOR:MINOR INODE PATH". */
static int for_each(pid_t pid, bool only_code, mapping_visitor *visit, void *data)
{
	autotext struct text maps = {};
	int error = process_read(pid, "maps", &maps);
	char *rest = error ? NULL : maps.bytes, *line;

	if (!error && !maps.length)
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
		visit(&map, data);
	}
	return error;
}

int process_for_each_mapping(pid_t pid, mapping_visitor *visit, void *data)
{
	return for_each(pid, false, visit, data);
}

int process_for_each_code(pid_t pid, mapping_visitor *visit, void *data)
{
	return for_each(pid, true, visit, data);
}

static void clear_if_in_path(const struct code_map *map, void *data)
{
	const char **part = data;

	if (*part && strstr(map->path, *part))
		*part = NULL;
}

bool process_maps_file(pid_t pid, const char *part)
{
	process_for_each_mapping(pid, clear_if_in_path, &part);
	return !part;
}
