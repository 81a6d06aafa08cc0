// SPDX-License-Identifier: MIT
#include "common/wire/control.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/base/memory.h"

bool control_take_line(struct text *input, json_t **message)
{
	const char *end = input->length ? memchr(input->bytes, '\n', input->length) : NULL;

	if (!end)
		return false;
	*message = json_loadb(input->bytes, end - input->bytes, 0, NULL);
	input->length -= end + 1 - input->bytes;
	memmove(input->bytes, end + 1, input->length);
	return true;
}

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
