// SPDX-License-Identifier: MIT
/* Requests about triggers. */
#include "consumerd/control/server.h"
#include "consumerd/session/trigger.h"

static const char *name_in(const struct request *request)
{
	return json_get_string(request->arguments, "name") ?: "";
}

static int add(struct request *request)
{
	return trigger_add(json_object_get(request->arguments, "trigger"), request->peer,
			   request->result);
}

static int remove_named(struct request *request)
{
	return trigger_remove(name_in(request), request->peer);
}

static int fire(struct request *request)
{
	return trigger_fire(name_in(request), request->peer);
}

static int list(struct request *request)
{
	json_object_set_new(request->result, "triggers", triggers_json(request->peer));
	return 0;
}

static int subscribe(struct request *request)
{
	client_subscribe(request->client);
	return 0;
}

TABLE_ROW(request_type, add_trigger) = { "add-trigger", false, add };
TABLE_ROW(request_type, remove_trigger) = { "remove-trigger", false, remove_named };
TABLE_ROW(request_type, fire_trigger) = { "fire-trigger", false, fire };
TABLE_ROW(request_type, list_triggers) = { "list-triggers", false, list };
TABLE_ROW(request_type, subscribe) = { "subscribe", false, subscribe };
