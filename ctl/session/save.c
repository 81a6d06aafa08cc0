// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "common/base/file.h"
#include "ctl/current.h"
#include "ctl/session/subject.h"
#include "ctl/xml/write.h"

static char *folder;
static int all, force;

static const struct poptOption options[] = {
	OPTION_FLAG("all", 'a', &all, "every session (the default)"),
	OPTION_TEXT("output-path", 'o', &folder, "DIR", "not in ~/" SESSIONS_FOLDER),
	OPTION_FLAG("force", 'f', &force, "replace a file that exists"),
	POPT_TABLEEND,
};

static int save_one(const char *name, json_t *results)
{
	autofree char *path = string_printf("%s/%s.lttng", folder, name);
	json_auto_t *session = NULL;
	autotext struct text xml = {};
	int error =
		ask_session("status", name, NULL, &session) ?: folder_make(AT_FDCWD, folder, 0755);

	if (error)
		return error;
	if (!force && !access(path, F_OK))
		return fail(-EEXIST, "'%s' exists; --force replaces it", path);
	error = xml_session_file(session, &xml);
	if (error)
		return error;
	error = file_replace(AT_FDCWD, path, 0644, xml.bytes, xml.length);
	if (error)
		return error;
	say("Session %s saved in %s", name, path);
	return json_array_append_new(results,
				     json_pack("{ss,so}", "name", name, "file", json_text(path)));
}

static int save(const char **arguments)
{
	json_auto_t *sessions = NULL, *result = NULL;
	const json_t *session;
	int error = arguments[0] ? 0 : ask_sessions(&sessions);
	size_t i;

	folder = folder ?: home_path(SESSIONS_FOLDER);
	result = json_pack("{s[],so}", "sessions", "path", json_text(folder));
	if (arguments[0])
		error = save_one(arguments[0], json_object_get(result, "sessions"));
	else if (!error && !json_array_size(sessions))
		error = fail(-ENOENT, "there is no session to save; 'wisp create' makes one");
	json_array_foreach(sessions, i, session)
		error = error ?:
				save_one(json_get_string(session, "name"),
					 json_object_get(result, "sessions"));
	if (!error)
		outcome_for_machines(result);
	return error;
}

TABLE_ROW(command, save) = {
	.name = "save",
	.group = GROUP_SESSION,
	.summary = "Write sessions' settings to files, in LTTng's format.",
	.usage = "[SESSION | --all] [-o DIR] [--force]",
	.examples = "  wisp save demo -o .\n",
	.page = "sessions.md",
	.options = options,
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = save,
};
