// SPDX-License-Identifier: MIT
#include "common/base/suggest.h"
#include "ctl/current.h"
#include "ctl/destination.h"
#include "ctl/session/subject.h"

static char *name, *max_size, *split_url;

static const struct poptOption options[] = {
	OPTION_TABLE(session_option),
	OPTION_TEXT("name", 'n', &name, "NAME", "of the snapshot, or of the output"),
	OPTION_TEXT("max-size", 'm', &max_size, "SIZE", "keep only the newest events that fit"),
	OPTION_TABLE(destination_options),
	OPTION_TEXT("ctrl-url", 'C', &split_url, "URL", NULL),
	OPTION_TEXT("data-url", 'D', &split_url, "URL", NULL),
	POPT_TABLEEND,
};

static int ask_with_output(const char *request, const char *where, json_t **result)
{
	json_auto_t *output = NULL;
	autofree char *session = string_copy(subject.session) ?: current_session();
	int error = where ? destination_json(where, session, &output) : 0;

	output = output ?: json_object();
	if (split_url)
		return fail(-EINVAL,
			    "--ctrl-url and --data-url have no meaning here; name a folder "
			    "or wisp://HOST");
	if (name)
		json_object_set_new(output, "name", json_string(name));
	return error					      ?:
		       set_size(output, "max_size", max_size) ?:
		       ask_session(request, subject.session, json_incref(output), result);
}

static int record(const char *where, json_t **result)
{
	int error = ask_with_output("snapshot", where, result);
	const json_t *snapshot;
	size_t i;

	json_array_foreach(json_object_get(*result, "snapshots"), i, snapshot) {
		autofree char *totals = outcome_totals(snapshot);

		current_set_trace(json_get_string(snapshot, "path"));
		say("Snapshot recorded: %s, in %s", totals, json_get_string(snapshot, "path"));
	}
	return error;
}

static int add_output(const char *where, json_t **result)
{
	int error = where ? ask_with_output("add-snapshot-output", where, result) :
			    fail(-EINVAL, "add-output needs a folder or a URL");

	if (!error)
		say("Snapshot output %lld added.", json_get_integer(*result, "id"));
	return error;
}

static int remove_output(const char *which, json_t **result)
{
	int error = which ? ask_session("remove-snapshot-output", subject.session,
					json_pack("{ss}", "name", which), result) :
			    fail(-EINVAL, "del-output needs an output's id or name");

	if (!error)
		say("Snapshot output %s removed.", which);
	return error;
}

static int list_outputs(const char *unused, json_t **result)
{
	int error = ask_session("status", subject.session, NULL, result);
	const json_t *output;
	size_t i;

	json_array_foreach(json_object_get(*result, "snapshot_outputs"), i, output) {
		s64 limit = json_get_integer(output, "max_size");

		say("[%lld] %s: %s%s%s", json_get_integer(output, "id"),
		    json_get_string(output, "name"), json_get_string(output, "url"),
		    limit ? ", at most " : "", limit ? show_size(limit).text : "");
	}
	return error;
}

static const struct {
	const char *name;
	int (*run)(const char *argument, json_t **result);
} actions[] = {
	{ "record", record },
	{ "add-output", add_output },
	{ "del-output", remove_output },
	{ "list-output", list_outputs },
};

static int snapshot(const char **arguments)
{
	struct suggestion suggestion = { .typed = arguments[0] };
	json_auto_t *result = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		int error;

		suggest(&suggestion, actions[i].name);
		if (!string_is(actions[i].name, arguments[0]))
			continue;
		error = actions[i].run(arguments[1], &result);
		if (error)
			return error;
		json_object_set_new(result, "action", json_string(actions[i].name));
		outcome_for_machines(result);
		return 0;
	}
	return fail(-EINVAL,
		    "'%s' is not an action%s; there are record, add-output, del-output and "
		    "list-output",
		    arguments[0], suggestion.hint);
}

TABLE_ROW(command, snapshot) = {
	.name = "snapshot",
	.group = GROUP_SESSION,
	.summary = "Write out a flight recorder's latest events, or manage where they go.",
	.usage = "record [DIR] | add-output DIR | del-output ID|NAME | list-output",
	.details = "It is for a session made with 'wisp create --snapshot', which writes nothing "
		   "until asked. Each snapshot is a new folder in the output.",
	.examples = "  wisp snapshot record --max-size 10M\n  wisp snapshot record /tmp/incident\n",
	.page = "sessions.md",
	.options = options,
	.arguments = "record|add-output|del-output|list-output DIR",
	.min_arguments = 1,
	.max_arguments = 2,
	.run = snapshot,
};
