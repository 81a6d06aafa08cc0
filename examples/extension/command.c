// SPDX-License-Identifier: MIT
/* A command, as it would stand in ctl/: it adds the kind of rule that source.c takes. */
#include "ctl/session/subject.h"

static int enable_heartbeat(const char **arguments)
{
	automessage struct message message = { .domain = DOMAIN_COUNTERS };
	int error;

	rules_add(&message.rules, rule_kind_named("heartbeat"), arguments[0]);
	error = ask_session("enable-event", subject.session, &message);
	if (error)
		return error;
	outcome_print(message.json);
	say("Session %s has a heartbeat.", message.session);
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
