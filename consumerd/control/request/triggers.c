// SPDX-License-Identifier: MIT
/* Requests about triggers. */
#include "consumerd/control/server.h"
#include "consumerd/session/trigger.h"

static int add(struct request *request)
{
	int error = trigger_add(request->message.trigger, request->peer);

	model_write(&trigger_model, request->message.trigger, request->result, AS_RESULT, NULL);
	return error;
}

static int remove_named(struct request *request)
{
	return trigger_remove(request->message.object_name ?: "", request->peer);
}

static int fire(struct request *request)
{
	return trigger_fire(request->message.object_name ?: "", request->peer);
}

static int list(struct request *request)
{
	triggers_describe(request->peer, &request->message);
	return request_answer(request, "triggers");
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
