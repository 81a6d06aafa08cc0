// SPDX-License-Identifier: MIT
/* The commands that take no more than a session's name. */
#include "ctl/current.h"
#include "ctl/session/subject.h"
#include "ctl/stream/delivery.h"

static int all;

static const struct poptOption wait_option[] = {
	OPTION_FLAG("no-wait", 'n', &delivery_no_wait, "do not wait for a collector"),
	POPT_TABLEEND,
};

static const struct poptOption all_options[] = {
	OPTION_FLAG("all", 'a', &all, "every session"),
	OPTION_TABLE(wait_option),
	POPT_TABLEEND,
};

static int start(const char **arguments)
{
	json_auto_t *result = NULL;
	int error = ask_session("start", arguments[0], NULL, &result);

	if (!error && !outcome_for_machines(result))
		say("Session %s is recording.", json_get_string(result, "name"));
	return error;
}

static void tell_end(const json_t *session, const char *what)
{
	autofree char *totals = outcome_totals(session);

	if (json_is_object(json_object_get(session, "output")))
		say("Session %s %s: %s, in %s", json_get_string(session, "name"), what, totals,
		    session_url(session));
	else
		say("Session %s %s.", json_get_string(session, "name"), what);
	outcome_warn(session);
}

static int stop(const char **arguments)
{
	json_auto_t *result = NULL;
	int error = ask_session("stop", arguments[0], NULL, &result);

	if (error)
		return error;
	outcome_for_machines(result);
	tell_end(result, "stopped");
	return 0;
}

static int destroy_one(const char *name, json_t *results)
{
	autofree char *current = current_session();
	json_t *result;
	int error = ask_session("destroy", name, NULL, &result);

	if (error)
		return error;
	if (string_is(current, json_get_string(result, "name")))
		current_set_session(NULL);
	tell_end(result, "destroyed");
	return json_array_append_new(results, result);
}

static int destroy(const char **arguments)
{
	return for_sessions(all, arguments[0], destroy_one);
}

static int clear_one(const char *name, json_t *results)
{
	json_t *result;
	int error = ask_session("clear", name, NULL, &result);

	if (error)
		return error;
	say("Session %s cleared.", json_get_string(result, "session"));
	return json_array_append_new(results, result);
}

static int clear(const char **arguments)
{
	return for_sessions(all, arguments[0], clear_one);
}

static int rotate(const char **arguments)
{
	json_auto_t *result = NULL;
	int error = ask_session("rotate", arguments[0], NULL, &result);

	if (!error && !outcome_for_machines(result))
		say("Trace chunk archive for session %s is now readable at %s",
		    json_get_string(result, "session"), json_get_string(result, "chunk"));
	return error;
}

static int set_session(const char **arguments)
{
	json_auto_t *result = NULL;
	int error = ask_session("status", arguments[0], NULL, &result);

	if (error)
		return error;
	current_set_session(arguments[0]);
	current_set_trace(session_url(result));
	outcome_for_machines(result);
	say("Session set to %s", arguments[0]);
	return 0;
}

static int regenerate(const char **arguments)
{
	json_auto_t *result = NULL;
	int error;

	if (string_is(arguments[0], "metadata"))
		error = ask_session("resample-clock", subject.session, NULL, &result);
	else if (string_is(arguments[0], "statedump"))
		error = ask_session("regenerate", subject.session, NULL, &result);
	else
		return fail(-EINVAL, "'%s' cannot be regenerated; say metadata or statedump",
			    arguments[0]);
	if (!error && !outcome_for_machines(result))
		say("The %s of session %s was regenerated.", arguments[0],
		    json_get_string(result, "session"));
	return error;
}

TABLE_ROW(command, start) = {
	.name = "start",
	.group = GROUP_SESSION,
	.summary = "Start recording.",
	.usage = "[SESSION]",
	.examples = "  wisp start\n",
	.page = "sessions.md",
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = start,
};

TABLE_ROW(command, stop) = {
	.name = "stop",
	.group = GROUP_SESSION,
	.summary = "Stop recording, and write out what the rings hold.",
	.usage = "[SESSION]",
	.details = "It names each rule that never matched, and says how many events were lost. "
		   "'wisp start' resumes.",
	.examples = "  wisp stop && wisp view\n",
	.page = "sessions.md",
	.options = wait_option,
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = stop,
};

TABLE_ROW(command, destroy) = {
	.name = "destroy",
	.group = GROUP_SESSION,
	.summary = "End a session. Its trace stays.",
	.usage = "[SESSION | --all]",
	.details = "A session that is recording is stopped first. A flight recorder's events are "
		   "dropped, so take a snapshot before.",
	.examples = "  wisp destroy\n  wisp destroy --all\n",
	.page = "sessions.md",
	.options = all_options,
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = destroy,
};

TABLE_ROW(command, clear) = {
	.name = "clear",
	.group = GROUP_SESSION,
	.summary = "Delete what a session has recorded since its last rotation.",
	.usage = "[SESSION | --all]",
	.examples = "  wisp clear\n",
	.page = "sessions.md",
	.options = all_options,
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = clear,
};

TABLE_ROW(command, rotate) = {
	.name = "rotate",
	.group = GROUP_SESSION,
	.summary = "Finish the trace so far as a chunk of its own, and go on in a new one.",
	.usage = "[SESSION]",
	.details = "Chunks go to archives/ in the session's output. Each is a whole trace, and "
		   "each event is in exactly one.",
	.examples = "  wisp rotate\n",
	.page = "sessions.md",
	.options = wait_option,
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = rotate,
};

TABLE_ROW(command, set_session) = {
	.name = "set-session",
	.group = GROUP_SESSION,
	.summary = "Choose the current session.",
	.usage = "SESSION",
	.details = "Commands that are given no session act on the current one.",
	.examples = "  wisp set-session demo\n",
	.page = "sessions.md",
	.arguments = "SESSION",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = set_session,
};

TABLE_ROW(command, regenerate) = {
	.name = "regenerate",
	.group = GROUP_SESSION,
	.summary = "Write the state dump again, or the metadata after the wall clock was set.",
	.usage = "statedump|metadata [-s SESSION]",
	.examples = "  wisp regenerate statedump\n",
	.page = "sessions.md",
	.options = session_option,
	.arguments = "statedump|metadata",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = regenerate,
};
