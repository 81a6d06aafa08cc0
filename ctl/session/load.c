// SPDX-License-Identifier: MIT
/* Every file is read before any session is made, and the daemon makes all or none. */
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/suggest.h"
#include "ctl/current.h"
#include "ctl/destination.h"
#include "ctl/session/subject.h"
#include "ctl/xml/read.h"

static char *input, *new_url, *new_name;
static int all, force;

static const struct poptOption options[] = {
	OPTION_FLAG("all", 'a', &all, "every session found (the default)"),
	OPTION_TEXT("input-path", 'i', &input, "FILE", "a file or folder, not ~/" SESSIONS_FOLDER),
	OPTION_FLAG("force", 'f', &force, "replace a session of the same name"),
	OPTION_TEXT("override-url", 0, &new_url, "URL", "write the trace here instead"),
	OPTION_TEXT("override-name", 0, &new_name, "NAME", "give the session this name"),
	POPT_TABLEEND,
};

static int is_session_file(const struct dirent *entry)
{
	const char *dot = strrchr(entry->d_name, '.');

	return *entry->d_name != '.' && string_is(dot, ".lttng");
}

/* With a name, only the file of that name, if there is one. */
static int read_folder(const char *folder, const char *name, json_t *sessions)
{
	autofree char *own = string_printf("%s/%s.lttng", folder, name ?: "");
	autofree struct dirent **entries = NULL;
	int count, error = 0;

	if (name && !access(own, F_OK))
		return xml_read_sessions(own, sessions);
	count = scandir(folder, &entries, is_session_file, alphasort);
	for (int i = 0; i < count; i++) {
		autofree char *path = string_printf("%s/%s", folder, entries[i]->d_name);

		error = error ?: xml_read_sessions(path, sessions);
		free(entries[i]);
	}
	return error;
}

static bool is_listed(const json_t *sessions, const char *name)
{
	const json_t *session;
	size_t i;

	json_array_foreach(sessions, i, session)
		if (string_is(json_get_string(session, "name"), name))
			return true;
	return false;
}

static int read_input(const char *name, json_t *sessions)
{
	autofree char *lttngs = string_printf("%s/.lttng/sessions", getenv("LTTNG_HOME")   ?:
									    getenv("HOME") ?:
											     "");
	struct stat status;
	int error;

	if (input && (stat(input, &status) || !S_ISDIR(status.st_mode)))
		return xml_read_sessions(input, sessions);
	if (input)
		return read_folder(input, name, sessions);
	input = home_path(SESSIONS_FOLDER);
	error = read_folder(input, name, sessions);
	if (error || (name ? is_listed(sessions, name) : json_array_size(sessions)))
		return error;
	return read_folder(lttngs, name, sessions);
}

static int choose(json_t *sessions, const char *name)
{
	struct suggestion suggestion = { .typed = name ?: "" };

	for (size_t i = json_array_size(sessions); name && i--;) {
		const char *found = json_get_string(json_array_get(sessions, i), "name");

		suggest(&suggestion, found);
		if (!string_is(found, name))
			json_array_remove(sessions, i);
	}
	if (!json_array_size(sessions))
		return name ? fail(-ENOENT, "'%s' has no session '%s'%s", input, name,
				   suggestion.hint) :
			      fail(-ENOENT, "'%s' has no session; 'wisp save' writes one", input);
	if (new_name && json_array_size(sessions) > 1)
		return fail(-EINVAL, "--override-name needs one session; name the one to load");
	return new_name ? json_object_set_new(json_array_get(sessions, 0), "name",
					      json_string(new_name)) :
			  0;
}

static int resolve_output(json_t *output)
{
	json_auto_t *resolved = NULL;
	int error = destination_json(new_url ?: json_get_string(output, "url"), NULL, &resolved);

	return error ?: json_object_set(output, "url", json_object_get(resolved, "url"));
}

static int resolve_outputs(json_t *session)
{
	json_t *snapshot_outputs = json_get_array(session, "snapshot_outputs"), *output;
	int error = 0;
	size_t i;

	if (new_url && !json_object_get(session, "output") && !json_array_size(snapshot_outputs)) {
		if (string_is(json_get_string(session, "mode"), "snapshot"))
			json_array_append_new(snapshot_outputs, json_object());
		else
			json_object_set_new(session, "output", json_object());
	}
	json_array_foreach(snapshot_outputs, i, output)
		error = error ?: resolve_output(output);
	output = json_object_get(session, "output");
	return error ?: output ? resolve_output(output) : 0;
}

static int make_all(json_t *sessions, json_t *made)
{
	json_auto_t *result = NULL;
	json_t *session;
	size_t i;
	int error;

	json_array_foreach(sessions, i, session) {
		error = resolve_outputs(session);
		if (error) {
			autofree char *reason = string_copy(failure());

			return fail(error, "%s: %s", json_get_string(session, "source"), reason);
		}
	}
	error = client_connect(WISP_CTL_START_DAEMON, NULL) ?:
			ask("load", json_pack("{sO,sb}", "sessions", sessions, "replace", force),
			    &result);
	return error ?: json_array_extend(made, json_object_get(result, "sessions"));
}

static int load(const char **arguments)
{
	json_auto_t *sessions = json_array(), *made = json_array(), *result = NULL;
	int error = read_input(arguments[0], sessions)	   ?:
			    choose(sessions, arguments[0]) ?:
							     make_all(sessions, made);
	const json_t *session;
	size_t i;

	if (error)
		return error;
	result = json_pack("{sO,so}", "sessions", made, "path", json_text(input));
	outcome_for_machines(result);
	json_array_foreach(made, i, session) {
		current_set_session(json_get_string(session, "name"));
		current_set_trace(session_url(session));
		say("Session %s loaded.", json_get_string(session, "name"));
	}
	return 0;
}

TABLE_ROW(command, load) = {
	.name = "load",
	.group = GROUP_SESSION,
	.summary = "Make sessions from the files that 'wisp save' or 'lttng save' wrote.",
	.usage = "[SESSION | --all] [-i FILE] [OPTION]...",
	.details = "An error gives the file, line and cause, and changes no session.",
	.examples = "  wisp load -i demo.lttng\n  wisp load demo --override-url /tmp/second-run\n",
	.page = "sessions.md",
	.options = options,
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = load,
};
