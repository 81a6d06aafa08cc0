// SPDX-License-Identifier: MIT
#include "ctl/current.h"
#include "ctl/destination.h"
#include "ctl/session/resources.h"
#include "ctl/session/subject.h"

#define LIVE_DEFAULT "20ms"

static char *output, *live, *split_url, *shm_path;
static int no_output, snapshot;

static const struct poptOption options[] = {
	OPTION_TEXT("output", 'o', &output, "DIR", "write the trace here"),
	OPTION_TEXT("set-url", 'U', &output, "URL", "or to file://DIR or wisp://HOST"),
	OPTION_FLAG("no-output", 0, &no_output, "write no trace"),
	OPTION_FLAG("snapshot", 0, &snapshot, "keep only the latest events, until a snapshot"),
	OPTION_MAYBE(STRING, "live", 0, &live, "DELAY", "flush this often (" LIVE_DEFAULT ")"),
	OPTION_TABLE(resource_options),
	OPTION_TABLE(destination_options),
	OPTION_TEXT("ctrl-url", 'C', &split_url, "URL", NULL),
	OPTION_TEXT("data-url", 'D', &split_url, "URL", NULL),
	OPTION_TEXT("shm-path", 0, &shm_path, "DIR", NULL),
	POPT_TABLEEND,
};

static int describe(struct session_spec *session)
{
	struct output_spec **destination;
	int error;

	if (split_url)
		return fail(-EINVAL, "--ctrl-url and --data-url have no meaning here: wisp streams "
				     "over one port; use --set-url wisp://HOST");
	if (shm_path)
		complain("warning: --shm-path is not needed: the rings outlive a crash of the "
			 "program or the daemon, though not of the machine; see 'wisp recover'");
	if ((no_output && (output || live)) || (snapshot && live))
		return fail(-EINVAL, "%s and %s do not go together",
			    no_output ? "--no-output" : "--snapshot", live ? "--live" : "--output");
	error = option_duration(string_is(live, "") ? LIVE_DEFAULT : live, &session->live_ns);
	error = error ?: resources_parse(&session->settings);
	if (error || no_output)
		return error;
	destination = snapshot ? vector_add(&session->snapshot_outputs) : &session->output;
	*destination = model_new(&output_model);
	return destination_parse(output, session->name, *destination);
}

/* LTTng also takes the delay as a word of its own, before or after the name. */
static const char *take_name(const char **arguments)
{
	for (int i = arguments[0] && arguments[1]; i >= 0 && arguments[i] && string_is(live, "");
	     i--) {
		if (!arguments[i][strspn(arguments[i], "0123456789")]) {
			free(live);
			live = string_copy(arguments[i]);
			arguments[i] = arguments[i + 1];
			if (!i && arguments[0])
				arguments[1] = NULL;
		}
	}
	return arguments[0];
}

static int create(const char **arguments)
{
	automessage struct message message = { .mode = snapshot ? MODE_SNAPSHOT : MODE_NORMAL };
	const char *url;
	int error;

	message.name = string_copy(take_name(arguments)) ?: name_with_date("auto");
	if (arguments[0] && arguments[1])
		return fail(-EINVAL, "'%s' is one name too many; quote a name that has spaces",
			    arguments[1]);
	error = describe(&message.spec) ?: client_connect(WISP_CTL_START_DAEMON, NULL);
	error = error ?: ask("create", &message);
	if (error)
		return error;
	url = session_url(&message.spec);
	current_set_session(message.name);
	current_set_trace(url);
	outcome_print(message.json);
	say("Session %s created.", message.name);
	if (url)
		say("%s will be written to %s", snapshot ? "Snapshots" : "The trace", url);
	return 0;
}

TABLE_ROW(command, create) = {
	.name = "create",
	.group = GROUP_SESSION,
	.summary = "Make a session, and make it the current one.",
	.usage = "[NAME] [OPTION]...",
	.details = "The session records nothing until 'wisp enable-event' and 'wisp start'. "
		   "Without an output, its trace goes to a new folder in ~/wisp-traces.",
	.examples = "  wisp create demo -o /tmp/demo\n  wisp create crash --snapshot\n"
		    "  wisp create web --set-url wisp://collector --key-file wisp.key --live\n",
	.page = "sessions.md",
	.options = options,
	.max_arguments = 2,
	.run = create,
};
