// SPDX-License-Identifier: MIT
#include "common/control/place.h"

#include <ctype.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/memory.h"

u64 place_tag(void)
{
	static u64 tag; /* kept, because a relative WISP_HOME would move with chdir */

	if (!tag) {
		autofree char *here = getcwd(NULL, 0);

		tag = wisp_tag(secure_getenv("WISP_HOME"), here ?: "");
	}
	return tag;
}

struct place_path place_folder(u32 uid)
{
	struct place_path path;

	wisp_put_folder(path.text, place_tag(), uid);
	return path;
}

struct sockaddr_un place_socket(u32 uid)
{
	struct sockaddr_un address = { AF_UNIX };

	wisp_put_string(wisp_put_folder(address.sun_path, place_tag(), uid), "/" CONTROL_SOCKET);
	return address;
}

/* The list is like "0-3,8-11", and its last number is the highest. */
u32 possible_cpus(void)
{
	autotext struct text list = {};
	size_t at;

	if (file_read(AT_FDCWD, "/sys/devices/system/cpu/possible", 1 << 16, &list) ||
	    list.length < 2)
		return max(sysconf(_SC_NPROCESSORS_CONF), 1);
	for (at = list.length - 1; at && isdigit((u8)list.bytes[at - 1]); at--)
		;
	return strtoul(list.bytes + at, NULL, 10) + 1;
}
