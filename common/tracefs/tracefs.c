// SPDX-License-Identifier: MIT
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/tracefs/tracefs.h"

static int mount_unseen(void)
{
	autoclose int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

int tracefs_open(void)
{
	static const char *const places[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
	int root;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		autoclose int folder = open(places[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		struct statfs kind;

		if (folder >= 0 && !fstatfs(folder, &kind) && kind.f_type == TRACEFS_MAGIC)
			return steal_fd(folder);
	}
	root = mount_unseen();
	if (root >= 0)
		return root;
	if (errno == EPERM || errno == EACCES)
		return fail(-EACCES,
			    "kernel events need privileges: run as root, or see 'wisp doctor'");
	return fail_errno("this kernel offers no events, since 'tracefs' cannot be mounted");
}

int format_read(int tracefs, const char *name, struct tracefs_format *format)
{
	static const char marker[] = "print fmt: ", nothing[] = "\"\"\n";
	int colon = strcspn(name, ":");
	autofree char *system = string_printf("%.*s", colon, name);
	autofree char *path = string_printf("events/%s/%s/format", system, name + colon + 1);
	autotext struct text content = {};
	int error = file_read(tracefs, path, MIB, &content);
	const char *print = strstr(text_string(&content), marker);

	*format = (struct tracefs_format){};
	if (error)
		return error;
	/* How to print an event is most of its format, and takes most of the time to parse. */
	if (print) {
		format->prints_code = strstr(print, "%ps") || strstr(print, "%pS");
		content.length = print + strlen(marker) - content.bytes;
		text_add_string(&content, nothing);
	}
	format->parser = tep_alloc();
	tep_set_long_size(format->parser, sizeof(long));
	if (tep_parse_format(format->parser, &format->event, content.bytes, content.length, system))
		return fail(-EBADMSG, "cannot understand the kernel's description of '%s'", name);
	return 0;
}

void format_free(struct tracefs_format *format)
{
	if (format->parser)
		tep_free(format->parser);
}
