// SPDX-License-Identifier: MIT
#include "common/model/message.h"

#include "common/base/error.h"

static const struct model_member stored_members[] = {
	MEMBER(stored_trace, session, STRING, IS_SPARSE),
	MEMBER(stored_trace, path, STRING),
	MEMBER(stored_trace, events, UNSIGNED),
	MEMBER(stored_trace, lost, UNSIGNED),
	MEMBER(stored_trace, bytes, UNSIGNED),
	{},
};

static const struct model stored_trace_model = { "trace", sizeof(struct stored_trace),
						 stored_members };

/* The key of a flat member only selects it. */
static const struct model_member members[] = {
	MEMBER_AS("SESSION", message, spec, STRUCT, IS_FLAT, &session_model),
	MEMBER(message, session, STRING, IS_LOSSY),
	MEMBER_AS("name", message, object_name, STRING, NOT_IN_RESULT),
	MEMBER(message, sessions, POINTER, IS_LIST, &session_model),
	MEMBER(message, transient, BOOL),
	MEMBER(message, replace, BOOL),
	MEMBER(message, domain, ENUM, IS_REQUIRED | NOT_IN_RESULT, .names = &domains),
	MEMBER(message, channel, STRING),
	MEMBER(message, enabled, BOOL),
	MEMBER_AS("settings", message, channel_settings, POINTER, 0, &channel_settings_model),
	MEMBER(message, rules, POINTER, IS_LIST, &rule_model),
	MEMBER(message, kind, KIND, IS_SPARSE),
	MEMBER(message, names, STRING, IS_LIST),
	MEMBER(message, all, BOOL),
	MEMBER(message, contexts, STRING, IS_LIST),
	MEMBER(message, changes, POINTER, IS_LIST, &tracker_change_model),
	MEMBER_AS("ROTATION", message, schedule, STRUCT, IS_FLAT, &rotation_model),
	MEMBER(message, chunk, STRING),
	MEMBER_AS("OUTPUT", message, destination, STRUCT, IS_FLAT, &snapshot_output_model),
	MEMBER(message, snapshots, POINTER, IS_LIST, &stored_trace_model),
	MEMBER(message, trigger, POINTER, IS_REQUIRED | NOT_IN_RESULT, &trigger_model),
	MEMBER(message, triggers, POINTER, IS_LIST, &trigger_model),
	MEMBER(message, url, STRING, NOT_IN_RESULT),
	MEMBER(message, default_url, STRING),
	MEMBER(message, discard, BOOL),
	MEMBER(message, recovered, POINTER, IS_LIST, &stored_trace_model),
	MEMBER(message, action, STRING),
	MEMBER(message, path, STRING),
	{},
};

static const struct model message_model = { "message", sizeof(struct message), members };

/* Any other request takes only "session". */
static const struct {
	const char *request, *keys;
} requests[] = {
	{ "create", "SESSION transient" },
	{ "load", "sessions replace" },
	{ "enable-event", "session domain channel rules" },
	{ "disable-event", "session domain channel kind names all" },
	{ "set-channel", "session domain channel enabled settings" },
	{ "add-context", "session domain channel contexts" },
	{ "track", "session domain changes" },
	{ "set-rotation", "session ROTATION" },
	{ "snapshot", "session OUTPUT" },
	{ "add-snapshot-output", "session OUTPUT" },
	{ "remove-snapshot-output", "session name" },
	{ "add-trigger", "trigger" },
	{ "remove-trigger", "name" },
	{ "fire-trigger", "name" },
	{ "recover", "name url default_url discard" },
};

static const char *keys_of(const char *request)
{
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		if (string_is(request, requests[i].request))
			return requests[i].keys;
	return "session";
}

int message_parse_request(struct message *message, const char *request, const json_t *json)
{
	int error = model_parse(&message_model, message, json, AS_REQUEST, keys_of(request));
	const session_list *loaded = &message->sessions;
	const char *source = loaded->count ? loaded->items[loaded->count - 1]->source : NULL;

	/* Parsing stops at the session that is at fault. */
	return error && source ? fail(error, "%s: %s", source, failure()) : error;
}

json_t *message_write_request(const struct message *message, const char *request)
{
	return model_write(&message_model, message, json_object(), AS_REQUEST, keys_of(request));
}

void message_parse_result(struct message *message, json_t *json)
{
	json_decref(message->json);
	message->json = json;
	model_parse(&message_model, message, json, AS_RESULT, NULL);
}

void message_write_result(const struct message *message, const char *keys, json_t *json)
{
	model_write(&message_model, message, json, AS_RESULT, keys);
}

void message_release(struct message *message)
{
	model_release(&message_model, message);
	json_decref(message->json);
}
