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
static int read_folder(const char *folder, const char *name, session_list *sessions)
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

static bool is_listed(const session_list *sessions, const char *name)
{
	vector_for_each(session, sessions)
		if (!name || string_is((*session)->name, name))
			return true;
	return false;
}

static int read_input(const char *name, session_list *sessions)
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
	if (error || is_listed(sessions, name))
		return error;
	return read_folder(lttngs, name, sessions);
}

/* Moves the sessions that are wanted from @found to @chosen. */
static int choose(session_list *found, const char *name, session_list *chosen)
{
	struct suggestion suggestion = { .typed = name ?: "" };

	vector_for_each(session, found) {
		suggest(&suggestion, (*session)->name);
		if (!name || string_is((*session)->name, name))
			*vector_add(chosen) = steal(*session);
	}
	if (!chosen->count && name)
		return fail(-ENOENT, "'%s' has no session '%s'%s", input, name, suggestion.hint);
	if (!chosen->count)
		return fail(-ENOENT, "'%s' has no session; 'wisp save' writes one", input);
	if (new_name && chosen->count > 1)
		return fail(-EINVAL, "--override-name needs one session; name the one to load");
	if (new_name) {
		free(chosen->items[0]->name);
		chosen->items[0]->name = string_copy(new_name);
	}
	return 0;
}

/* It keeps the options that were saved with it. */
static int resolve_output(struct output_spec *output)
{
	autofree char *saved = steal(output->url);
	json_t *saved_options = steal(output->options);
	int error = destination_parse(new_url ?: saved, NULL, output);

	json_decref(output->options);
	output->options = saved_options;
	return error;
}

static int resolve_outputs(struct session_spec *session)
{
	int error = 0;

	if (new_url && !session_url(session) && session->mode == MODE_SNAPSHOT)
		*vector_add(&session->snapshot_outputs) = model_new(&output_model);
	else if (new_url && !session_url(session))
		session->output = model_new(&output_model);
	vector_for_each(output, &session->snapshot_outputs)
		error = error ?: resolve_output(*output);
	if (!error && session->output)
		error = resolve_output(session->output);
	return error ? fail(error, "%s: %s", session->source, failure()) : 0;
}

static int load(const char **arguments)
{
	automessage struct message found = {}, message = { .replace = force };
	int error = read_input(arguments[0], &found.sessions);

	error = error ?: choose(&found.sessions, arguments[0], &message.sessions);
	vector_for_each(session, &message.sessions)
		error = error ?: resolve_outputs(*session);
	error = error ?: client_connect(WISP_CTL_START_DAEMON, NULL);
	error = error ?: ask("load", &message);
	if (error)
		return error;
	message.path = string_copy(input);
	outcome_print_with(&message, "path");
	vector_for_each(session, &message.sessions) {
		current_set_session((*session)->name);
		current_set_trace(session_url(*session));
		say("Session %s loaded.", (*session)->name);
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
