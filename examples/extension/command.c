// SPDX-License-Identifier: MIT
/* A command, as it would stand in ctl/: it adds the kind of rule that source.c takes. */
#include "ctl/session/subject.h"

static int enable_heartbeat(const char **arguments)
{
	json_auto_t *result = NULL;
	int error = ask_session("enable-event", subject.session,
				json_pack("{ss,s[{ss,ss}]}", "domain", "counters", "rules", "kind",
					  "heartbeat", "pattern", arguments[0]),
				&result);

	if (error)
		return error;
	outcome_for_machines(result);
	say("Session %s has a heartbeat.", json_get_string(result, "session"));
	return 0;
}

TABLE_ROW(command, enable_heartbeat) = {
	.name = "enable-heartbeat",
	.group = GROUP_SESSION,
	.summary = "Record an event at a steady rate.",
	.usage = "PERIOD [OPTION]...",
	.examples = "  wisp enable-heartbeat 10ms\n",
	.options = session_option,
	.arguments = "DURATION",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = enable_heartbeat,
};
