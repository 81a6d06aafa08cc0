// SPDX-License-Identifier: MIT
#include "ctl/current.h"

#include <pwd.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "ctl/client.h"

char *home_path(const char *relative)
{
	const char *home = getenv("WISP_HOME");
	autofree char *absolute = NULL;

	if (!home || !*home)
		home = getenv("HOME");
	if (!home || !*home) {
		const struct passwd *user = getpwuid(geteuid());

		home = user ? user->pw_dir : ".";
	}
	absolute = path_absolute(home);
	return string_printf("%s/%s", absolute, relative);
}

static char *recall(const char *what)
{
	autofree char *folder = home_path(".wisp"), *path = string_printf("%s/%s", folder, what);
	autotext struct text value = {};

	return file_read(AT_FDCWD, path, 64 * KIB, &value) || !value.length ? NULL :
									      steal(value.bytes);
}

static int remember(const char *what, const char *value)
{
	autofree char *folder = home_path(".wisp"), *path = string_printf("%s/%s", folder, what);

	if (!value)
		return unlink(path) && errno != ENOENT ? fail_errno("cannot remove '%s'", path) : 0;
	return folder_make(AT_FDCWD, folder, 0755) ?:
		       file_replace(AT_FDCWD, path, 0644, value, strlen(value));
}

char *current_session(void)
{
	return recall("current-session");
}

void current_set_session(const char *name)
{
	if (remember("current-session", name))
		complain("warning: %s; name the session in each command", failure());
}

void current_set_trace(const char *url)
{
	remember("last-trace", url);
}

char *current_trace(const char *session)
{
	automessage struct message status = {};
	int error = ask_session("status", session, &status);
	char *last = session ? NULL : recall("last-trace");

	if (last || (!error && session_url(&status.spec)))
		return last ?: string_copy(session_url(&status.spec));
	if (!error)
		failure_set(0, "session '%s' has no output", status.name);
	else if (!session)
		failure_set(0, "nothing was recorded yet; name a trace, or run 'wisp record'");
	return NULL;
}
