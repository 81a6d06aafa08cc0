/* SPDX-License-Identifier: MIT */
/* What clients can ask. Each kind is a TABLE_ROW(request_type, name); doc/control.md lists them. */
#ifndef WISP_CONSUMERD_CONTROL_REQUEST_H
#define WISP_CONSUMERD_CONTROL_REQUEST_H

#include "common/base/error.h"
#include "common/base/table.h"
#include "consumerd/session/session.h"

struct request {
	const json_t *arguments;
	json_t *result; /* an object, to be filled */
	const struct peer *peer;
	struct client *client;
	struct session *session; /* the one named by "session", if the type asks for it */
};

struct request_type {
	const char *name;
	bool on_session;
	int (*serve)(struct request *request);
};

TABLE_DECLARE(request_type);

#endif
