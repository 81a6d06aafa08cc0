/* SPDX-License-Identifier: MIT */
/* What clients can ask. Each kind is a TABLE_ROW(request_type, name); doc/control.md lists them. */
#ifndef WISP_CONSUMERD_CONTROL_REQUEST_H
#define WISP_CONSUMERD_CONTROL_REQUEST_H

#include "common/base/error.h"
#include "common/model/message.h"
#include "consumerd/session/session.h"

struct request {
	const json_t *arguments; /* as they came, for those that `message` lacks */
	json_t *result;		 /* an object, to be filled */
	const struct peer *peer;
	struct control_client *client;
	struct session *session; /* the one named by "session", if the type asks for it */
	struct message message;	 /* the arguments that common/model/message.c lists for the type */
};

struct request_type {
	const char *name;
	bool on_session;
	int (*serve)(struct request *request);
};

TABLE_DECLARE(request_type);

/* Copies the members of `message` that @keys names to the result. Returns 0. */
static inline int request_answer(struct request *request, const char *keys)
{
	message_write_result(&request->message, keys, request->result);
	return 0;
}

#endif
