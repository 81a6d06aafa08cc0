// SPDX-License-Identifier: MIT
#include <poll.h>

#include "ctl/client.h"
#include "ctl/outcome.h"

static int stop_daemon(json_t **result)
{
	struct wisp_ctl *ctl;
	int error = client_connect(0, &ctl) ?: ask_json("daemon-stop", NULL, result);

	if (error)
		return error;
	/* It hangs up when it has finished every session's trace. */
	poll(&(struct pollfd){ wisp_ctl_fd(ctl), POLLRDHUP }, 1, -1);
	say("The daemon has stopped.");
	return 0;
}

static int run(const char **arguments)
{
	const char *action = arguments[0] ?: "status";
	bool stop = string_is(action, "stop"), start = string_is(action, "start");
	json_auto_t *result = NULL;
	int error;

	if (!stop && !start && !string_is(action, "status"))
		return fail(-EINVAL, "'%s' is not an action; there are status, start and stop",
			    action);
	error = stop ? stop_daemon(&result) :
		client_connect(start ? WISP_CTL_START_DAEMON : 0, NULL) ?:
		       ask_json("daemon-status", NULL, &result);
	if (error == -ENOTCONN) {
		result = json_pack("{sb,sn}", "running", false, "pid");
		outcome_print(result);
		say("No daemon is running.");
		return !stop;
	}
	if (error)
		return error;
	json_object_set_new(result, "running", json_boolean(!stop));
	if (!outcome_print(result) && !stop)
		say("The daemon runs as pid %lld, with %lld sessions, in %s.",
		    json_get_integer(result, "pid"), json_get_integer(result, "sessions"),
		    json_get_string(result, "folder"));
	return 0;
}

TABLE_ROW(command, daemon) = {
	.name = "daemon",
	.group = GROUP_OTHER,
	.summary = "Show the daemon, start it, or stop it and finish its sessions.",
	.usage = "status|start|stop",
	.details = "There is one daemon for each user and WISP_HOME. The first command that needs "
		   "it starts it, and it leaves after a minute without a session or a trigger. "
		   "'status' exits with 1 if none runs.",
	.examples = "  wisp daemon status --json\n  wisp daemon stop\n",
	.page = "sessions.md",
	.arguments = "status|start|stop",
	.max_arguments = 1,
	.run = run,
};
