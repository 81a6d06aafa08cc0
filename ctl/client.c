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

int ask_json(const char *request, json_t *arguments, json_t **result)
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

int ask(const char *request, struct message *message)
{
	json_t *result;
	int error = ask_json(request, message_write_request(message, request), &result);

	if (!error)
		message_parse_result(message, result);
	return error;
}

int ask_session(const char *request, const char *name, struct message *message)
{
	int error;

	free(message->session);
	message->session = string_copy(name) ?: current_session();
	if (!message->session)
		return fail(-ENOENT, "there is no current session; name one, or run 'wisp create'");
	error = ask(request, message);
	if (error == -ENOTCONN)
		return fail(-ENOENT,
			    "there is no session '%s': no daemon is running; 'wisp create' "
			    "makes one, and 'wisp recover' saves a killed daemon's",
			    message->session);
	if (error)
		return error;
	message_write_result(message, "session", message->json);
	delivery_await(request, message->session, message->json);
	return 0;
}

int ask_sessions(struct message *message)
{
	int error = ask("list", message);

	return error == -ENOTCONN ? 0 : error;
}
