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

static int ask_with_output(const char *request, const char *where, struct message *message)
{
	autofree char *session = string_copy(subject.session) ?: current_session();
	int error = where ? destination_parse(where, session, &message->destination) : 0;

	if (split_url)
		return fail(-EINVAL,
			    "--ctrl-url and --data-url have no meaning here; name a folder "
			    "or wisp://HOST");
	message->destination.name = string_copy(name);
	error = error ?: option_size(max_size, &message->destination.max_size);
	return error ?: ask_session(request, subject.session, message);
}

static int record(const char *where, struct message *message)
{
	int error = ask_with_output("snapshot", where, message);

	vector_for_each(snapshot, &message->snapshots) {
		autofree char *totals = outcome_totals(&(*snapshot)->counts);

		current_set_trace((*snapshot)->path);
		say("Snapshot recorded: %s, in %s", totals, (*snapshot)->path);
	}
	return error;
}

static int add_output(const char *where, struct message *message)
{
	int error = where ? ask_with_output("add-snapshot-output", where, message) :
			    fail(-EINVAL, "add-output needs a folder or a URL");

	if (!error)
		say("Snapshot output %d added.", message->destination.id);
	return error;
}

static int remove_output(const char *which, struct message *message)
{
	int error;

	message->object_name = string_copy(which);
	error = which ? ask_session("remove-snapshot-output", subject.session, message) :
			fail(-EINVAL, "del-output needs an output's id or name");
	if (!error)
		say("Snapshot output %s removed.", which);
	return error;
}

static int list_outputs(const char *unused, struct message *message)
{
	int error = ask_session("status", subject.session, message);

	vector_for_each(output, &message->snapshot_outputs) {
		u64 limit = (*output)->max_size;

		say("[%d] %s: %s%s%s", (*output)->id, (*output)->name, (*output)->url,
		    limit ? ", at most " : "", limit ? show_size(limit).text : "");
	}
	return error;
}

static const struct {
	const char *name;
	int (*run)(const char *argument, struct message *message);
} actions[] = {
	{ "record", record },
	{ "add-output", add_output },
	{ "del-output", remove_output },
	{ "list-output", list_outputs },
};

static int snapshot(const char **arguments)
{
	struct suggestion suggestion = { .typed = arguments[0] };
	automessage struct message message = { .action = string_copy(arguments[0]) };

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		int error;

		suggest(&suggestion, actions[i].name);
		if (!string_is(actions[i].name, arguments[0]))
			continue;
		error = actions[i].run(arguments[1], &message);
		if (!error)
			outcome_print_with(&message, "action");
		return error;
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
