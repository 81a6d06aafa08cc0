// SPDX-License-Identifier: MIT
/* The common requests, for callers without a JSON library. */
#include <wisp/ctl.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/model/message.h"

/* @message only borrows its members. @complete is false if one that is needed is NULL. */
static int send_message(struct wisp_ctl *ctl, const char *request, bool complete,
			struct message message)
{
	json_auto_t *arguments = message_write_request(&message, request);
	autofree char *text = json_dumps(arguments, 0);

	if (!complete || !text)
		return fail(-EINVAL, "an argument of '%s' is NULL or not UTF-8", request);
	return wisp_ctl_request(ctl, request, text, NULL);
}

static int create(struct wisp_ctl *ctl, const char *session, const char *place,
		  enum session_mode mode)
{
	autofree char *url =
		!place || strstr(place, "://") ? string_copy(place) : path_absolute(place);
	struct message message = { .name = (char *)session, .mode = mode };
	struct output_spec *output = &(struct output_spec){ .url = url };

	message.output = mode == MODE_NORMAL ? output : NULL;
	message.snapshot_outputs.items = &output;
	message.snapshot_outputs.count = mode == MODE_SNAPSHOT;
	return send_message(ctl, "create", session && place, message);
}

int wisp_ctl_create(struct wisp_ctl *ctl, const char *session, const char *output)
{
	return create(ctl, session, output, MODE_NORMAL);
}

int wisp_ctl_create_flight_recorder(struct wisp_ctl *ctl, const char *session, const char *output)
{
	return create(ctl, session, output, MODE_SNAPSHOT);
}

int wisp_ctl_enable_event(struct wisp_ctl *ctl, const char *session, const char *domain,
			  const char *pattern, const char *filter)
{
	int number = enum_parse(&domains, domain);
	autorules rule_list rules = {};

	if (number < 0)
		return number;
	rules_add(&rules, RULE_KIND(TRACEPOINT), pattern)->filter = string_copy(filter);
	return send_message(
		ctl, "enable-event", session && pattern,
		(struct message){ .session = (char *)session, .domain = number, .rules = rules });
}

static int on_session(struct wisp_ctl *ctl, const char *request, const char *session)
{
	return send_message(ctl, request, session, (struct message){ .session = (char *)session });
}

int wisp_ctl_start(struct wisp_ctl *ctl, const char *session)
{
	return on_session(ctl, "start", session);
}

int wisp_ctl_stop(struct wisp_ctl *ctl, const char *session)
{
	return on_session(ctl, "stop", session);
}

int wisp_ctl_rotate(struct wisp_ctl *ctl, const char *session)
{
	return on_session(ctl, "rotate", session);
}

int wisp_ctl_snapshot(struct wisp_ctl *ctl, const char *session)
{
	return on_session(ctl, "snapshot", session);
}

int wisp_ctl_destroy(struct wisp_ctl *ctl, const char *session)
{
	return on_session(ctl, "destroy", session);
}
