// SPDX-License-Identifier: MIT
#include "common/proc/cgroup.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/proc/scan.h"

bool cgroup_is_within(const char *inner, const char *outer)
{
	const char *rest = string_after(inner, outer);

	return rest && (string_is(outer, "/") || !*rest || *rest == '/');
}

/* Each line is "ID:CONTROLLERS:PATH". That of version 2 names none, and has all the rest. */
static char *find_group(const char *membership, const char *controller, bool or_unified)
{
	autofree char *text = string_copy(membership);
	const char *own = NULL;

	for (char *rest = text, *line; (line = scan_line(&rest));) {
		const char *controllers;

		strsep(&line, ":");
		controllers = strsep(&line, ":");
		if (line &&
		    (*controllers ? scan_list_has(controllers, controller) : or_unified && !own))
			own = line;
	}
	return string_copy(own);
}

char *cgroup_of(const char *membership, const char *controller)
{
	return find_group(membership, controller, true);
}

bool cgroup_is_legacy(const char *membership, const char *controller)
{
	autofree char *own = find_group(membership, controller, false);

	return own;
}

bool cgroup_holds(const char *membership, const char *controller, const char *path)
{
	autofree char *own = cgroup_of(membership, controller);

	return own && cgroup_is_within(own, path);
}
