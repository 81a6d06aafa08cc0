// SPDX-License-Identifier: MIT
#include "common/base/path.h"
#include "ctl/current.h"
#include "ctl/session/subject.h"

static char *output;
static int discard;

static const struct poptOption options[] = {
	OPTION_TEXT("output", 'o', &output, "DIR", "write here, not into the session's own trace"),
	OPTION_FLAG("discard", 0, &discard, "only repair the trace and free the rings"),
	POPT_TABLEEND,
};

/* A trace's folder stands for the session that wrote it. */
static int name_session(const char *typed, char **session)
{
	autofree char *folder = realpath(typed, NULL);
	json_auto_t *result = NULL;
	const json_t *path;
	const char *name;
	int error = ask_json("list-abandoned", NULL, &result);

	json_object_foreach(json_object_get(result, "abandoned"), name, path) {
		autofree char *written = realpath(json_string_value(path), NULL);

		if (string_is(name, typed) || (folder && string_is(folder, written))) {
			*session = string_copy(name);
			return 0;
		}
	}
	return error ?:
		       fail(-ENOENT,
			    "no killed daemon left rings for '%s'; 'wisp doctor' lists "
			    "those that are there",
			    typed);
}

static int recover(const char **arguments)
{
	automessage struct message message = { .url = output ? path_absolute(output) : NULL,
					       .default_url = home_path("wisp-traces"),
					       .discard = discard };
	int error = client_connect(WISP_CTL_START_DAEMON, NULL);

	if (!error && arguments[0])
		error = name_session(arguments[0], &message.object_name);
	error = error ?: ask("recover", &message);
	if (error || outcome_print(message.json))
		return error;
	vector_for_each(trace, &message.recovered) {
		current_set_trace((*trace)->path);
		say("Recovered %s events of session %s into %s", show_count((*trace)->events).text,
		    (*trace)->session, (*trace)->path);
		if ((*trace)->lost)
			say("%s more were lost before they reached its rings.",
			    show_count((*trace)->lost).text);
	}
	if (!message.recovered.count)
		say(discard ? "No rings are left." : "There is nothing to recover.");
	return 0;
}

TABLE_ROW(command, recover) = {
	.name = "recover",
	.group = GROUP_SESSION,
	.summary = "After the daemon was killed: repair its traces, and save what its rings held.",
	.usage = "[SESSION | TRACE] [-o DIR]",
	.details = "Programs' rings outlive the daemon, until this command or a reboot. The "
		   "kernel's do not.",
	.examples = "  wisp recover\n  wisp recover crash -o /tmp/last-moments\n",
	.page = "sessions.md",
	.options = options,
	.arguments = "TRACE",
	.max_arguments = 1,
	.run = recover,
};
