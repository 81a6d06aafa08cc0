// SPDX-License-Identifier: MIT
#include "ctl/client.h"

#include "ctl/current.h"
#include "ctl/lib/waiting.h"
#include "ctl/stall.h"
#include "ctl/stream/delivery.h"

static struct wisp_ctl *connection;

int client_connect(unsigned int flags, struct wisp_ctl **ctl)
{
	int error = connection ? 0 : wisp_ctl_open(flags, &connection);

	if (!error)
		ctl_on_waiting(connection, stall_watch);
	if (ctl)
		*ctl = connection;
	return error;
}

int ask(const char *request, json_t *arguments, json_t **result)
{
	autofree char *text = json_dumps(arguments, 0);
	const char *answer, *warning;
	int error;

	if (arguments && !text)
		error = fail(-EILSEQ, "names and paths must be UTF-8");
	else
		error = client_connect(0, NULL) ?:
				wisp_ctl_request(connection, request, text, &answer);
	stall_end();
	json_decref(arguments);
	if (error)
		return error;
	for (unsigned int i = 0; (warning = wisp_ctl_warning(connection, i)); i++)
		complain("warning: %s", warning);
	if (result)
		*result = json_loads(answer, 0, NULL);
	return 0;
}

int ask_session(const char *request, const char *name, json_t *arguments, json_t **result)
{
	autofree char *session = name ? string_copy(name) : current_session();
	int error;

	if (!session) {
		json_decref(arguments);
		return fail(-ENOENT, "there is no current session; name one, or run 'wisp create'");
	}
	arguments = arguments ?: json_object();
	json_object_set_new(arguments, "session", json_text(session));
	error = ask(request, arguments, result);
	if (error == -ENOTCONN)
		return fail(-ENOENT,
			    "there is no session '%s': no daemon is running; 'wisp create' "
			    "makes one, and 'wisp recover' saves a killed daemon's",
			    session);
	if (!error && result)
		json_object_set_new(*result, "session", json_text(session));
	if (!error)
		delivery_await(request, session, result ? *result : NULL);
	return error;
}

int ask_sessions(json_t **sessions)
{
	json_auto_t *result = NULL;
	int error = ask("list", NULL, &result);

	*sessions = error ? json_array() : json_incref(json_object_get(result, "sessions"));
	return error == -ENOTCONN ? 0 : error;
}
