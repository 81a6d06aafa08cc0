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

/* Makes @request of the session named, or with --all of each, and has @report say how it went. */
static int run_request(const char *request, const char *name,
		       void (*report)(const struct message *result))
{
	json_auto_t *results = json_pack("{s[]}", "sessions");
	json_t *list = json_object_get(results, "sessions");
	automessage struct message listed = {};
	int error = all ? ask_sessions(&listed) : 0;

	for (size_t i = 0; i < (all ? listed.sessions.count : 1); i++) {
		automessage struct message result = {};
		int failed =
			ask_session(request, all ? listed.sessions.items[i]->name : name, &result);

		if (!failed)
			report(&result);
		json_array_append(list, result.json);
		error = failed ?: error;
	}
	if (!error)
		outcome_print(all ? results : json_array_get(list, 0));
	return error;
}

static void report_start(const struct message *result)
{
	say("Session %s is recording.", result->name);
}

static int start(const char **arguments)
{
	return run_request("start", arguments[0], report_start);
}

static void report_end(const struct session_spec *session, const char *what)
{
	autofree char *totals = outcome_totals(&session->counts);

	if (session->output)
		say("Session %s %s: %s, in %s", session->name, what, totals, session_url(session));
	else
		say("Session %s %s.", session->name, what);
	outcome_warn(session);
}

static void report_stop(const struct message *result)
{
	report_end(&result->spec, "stopped");
}

static int stop(const char **arguments)
{
	return run_request("stop", arguments[0], report_stop);
}

static void report_destroy(const struct message *result)
{
	autofree char *current = current_session();

	if (string_is(current, result->name))
		current_set_session(NULL);
	report_end(&result->spec, "destroyed");
}

static int destroy(const char **arguments)
{
	return run_request("destroy", arguments[0], report_destroy);
}

static void report_clear(const struct message *result)
{
	say("Session %s cleared.", result->session);
}

static int clear(const char **arguments)
{
	return run_request("clear", arguments[0], report_clear);
}

static void report_rotate(const struct message *result)
{
	say("Trace chunk archive for session %s is now readable at %s", result->session,
	    result->chunk);
}

static int rotate(const char **arguments)
{
	return run_request("rotate", arguments[0], report_rotate);
}

static void make_current(const struct message *status)
{
	current_set_session(status->name);
	current_set_trace(session_url(&status->spec));
	say("Session set to %s", status->name);
}

static int set_session(const char **arguments)
{
	return run_request("status", arguments[0], make_current);
}

static int regenerate(const char **arguments)
{
	bool metadata = string_is(arguments[0], "metadata");
	automessage struct message result = {};
	int error;

	if (!metadata && !string_is(arguments[0], "statedump"))
		return fail(-EINVAL, "'%s' cannot be regenerated; say metadata or statedump",
			    arguments[0]);
	error = ask_session(metadata ? "resample-clock" : "regenerate", subject.session, &result);
	if (!error && !outcome_print(result.json))
		say("The %s of session %s was regenerated.", arguments[0], result.session);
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
