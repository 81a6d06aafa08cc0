/* SPDX-License-Identifier: MIT */
/*
 * The arguments or the result of a request to the daemon. Each request uses a few of the members;
 * doc/control.md says which. A client fills in the arguments, and the result then replaces the
 * members that it has. A message owns what its members point to.
 */
#ifndef WISP_COMMON_MODEL_MESSAGE_H
#define WISP_COMMON_MODEL_MESSAGE_H

#include "common/model/trigger.h"

/* A snapshot that was taken, or a session that was recovered. */
struct stored_trace {
	char *session;
	char *path;
	EMBED(event_counts, counts);
};

typedef VECTOR(struct stored_trace *) stored_trace_list;

struct message {
	json_t *json; /* a result as it came, for --json */
	EMBED(session_spec, spec);
	char *session;
	char *object_name; /* of a trigger, a snapshot output or an abandoned session */
	session_list sessions;
	bool transient;
	bool replace;

	enum domain domain;
	char *channel;
	bool enabled;
	struct channel_spec *channel_settings;
	rule_list rules;
	const struct rule_kind *kind;
	string_list names;
	bool all;
	string_list contexts;
	tracker_list changes;

	struct rotation_schedule schedule;
	char *chunk;
	struct output_spec destination;
	stored_trace_list snapshots;

	struct trigger_spec *trigger;
	VECTOR(struct trigger_spec *) triggers;

	char *url;
	char *default_url;
	bool discard;
	stored_trace_list recovered;

	/* Only in what the `wisp` command prints. */
	char *action;
	char *path;
};

/* The arguments of @request, from and to JSON. */
int message_parse_request(struct message *message, const char *request, const json_t *json);
json_t *message_write_request(const struct message *message, const char *request);

/* Takes @json. */
void message_parse_result(struct message *message, json_t *json);
/* Adds the members in @keys, which has spaces between them, to the object @json. */
void message_write_result(const struct message *message, const char *keys, json_t *json);

void message_release(struct message *message);
#define automessage __attribute__((cleanup(message_release)))

#endif
