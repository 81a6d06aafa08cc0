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

static int save_one(const struct session_spec *session, json_t *saved)
{
	autofree char *path = string_printf("%s/%s.lttng", folder, session->name);
	autotext struct text xml = {};
	int error = folder_make(AT_FDCWD, folder, 0755);

	if (!error && !force && !access(path, F_OK))
		return fail(-EEXIST, "'%s' exists; --force replaces it", path);
	error = error ?: xml_session_file(session, &xml);
	error = error ?: file_replace(AT_FDCWD, path, 0644, xml.bytes, xml.length);
	if (error)
		return error;
	say("Session %s saved in %s", session->name, path);
	return json_array_append_new(
		saved, json_pack("{ss,so}", "name", session->name, "file", json_text(path)));
}

static int save(const char **arguments)
{
	automessage struct message status = {};
	int error =
		arguments[0] ? ask_session("status", arguments[0], &status) : ask_sessions(&status);
	json_auto_t *result = NULL;

	folder = folder ?: home_path(SESSIONS_FOLDER);
	result = json_pack("{s[],so}", "sessions", "path", json_text(folder));
	if (!error && arguments[0])
		error = save_one(&status.spec, json_object_get(result, "sessions"));
	else if (!error && !status.sessions.count)
		error = fail(-ENOENT, "there is no session to save; 'wisp create' makes one");
	vector_for_each(session, &status.sessions)
		error = error ?: save_one(*session, json_object_get(result, "sessions"));
	if (!error)
		outcome_print(result);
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
