// SPDX-License-Identifier: MIT
#include "ctl/record/preload.h"

#include <unistd.h>

#include "common/base/file.h"
#include "common/proc/maps.h"
#include "core/shm.h"
#include "ctl/command.h"

/* ctl/record/link-preloads makes it, and gives the reason for each part of the name. */
#define PRELOAD_FOLDER "lib/wisp/before-libasan.so/"

/* Only if needed: to expand the word, glibc calls readlink, which seccomp may forbid. */
static const char *platform_folder(void)
{
	static const char *const narrow_loaders[] = { "/lib/ld-linux.so.2", "/lib/ld-linux.so.3",
						      "/lib/ld-linux-armhf.so.3" };

	for (size_t i = 0; i < ARRAY_SIZE(narrow_loaders); i++)
		if (!access(narrow_loaders[i], F_OK))
			return "${PLATFORM}/";
	return "";
}

static char *file_of(const char *helper)
{
	return string_printf("with-%s.so", helper);
}

/* Unless the user has it in @earlier, as under another `wisp record`. */
static int add(struct text *list, const char *file, const char *earlier)
{
	autofree char *relative = string_printf(PRELOAD_FOLDER "%s%s", platform_folder(), file);
	autofree char *path = installed_path(relative);

	if (strstr(earlier, file))
		return 0;
	if (access(path, R_OK))
		return fail_errno("cannot preload '%s'", path);
	if (strpbrk(path, " :"))
		return fail(-EINVAL,
			    "cannot preload '%s': the dynamic linker allows no space or colon; "
			    "install wisp elsewhere",
			    path);
	text_printf(list, "%s%s", list->length ? ":" : "", path);
	return 0;
}

int preload_set(string_list *environment, const string_list *helpers)
{
	const char *earlier = getenv("LD_PRELOAD") ?: "";
	autotext struct text list = {};
	int error = 0;

	/* Helpers go before the user's own preloads, so as to stand in front of an allocator. */
	vector_for_each(helper, helpers) {
		autofree char *file = file_of(*helper);

		error = error ?: add(&list, file, earlier);
	}
	if (*earlier)
		text_printf(&list, "%s%s", list.length ? ":" : "", earlier);
	error = error ?: add(&list, "libwisp.so.1", "") ?: check_utf8(list.bytes);
	if (error)
		return error;
	if (!getenv(WISP_SECCOMP_VARIABLE))
		strings_add(environment, WISP_SECCOMP_VARIABLE "=" WISP_SECCOMP_BLANK);
	*vector_add(environment) = string_printf("LD_PRELOAD=%s", list.bytes);
	return 0;
}

bool preload_is_in(pid_t pid, const char *helper)
{
	autofree char *file = file_of(helper);

	return process_maps_file(pid, file);
}
