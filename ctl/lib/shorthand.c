// SPDX-License-Identifier: MIT
/* The common requests, for callers without a JSON library. */
#include <wisp/ctl.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/memory.h"
#include "common/base/path.h"

static int send_new(struct wisp_ctl *ctl, const char *request, json_t *arguments)
{
	autofree char *text = json_dumps(arguments, 0);

	json_decref(arguments);
	if (!text)
		return fail(-EINVAL, "an argument of '%s' is NULL or not UTF-8", request);
	return wisp_ctl_request(ctl, request, text, NULL);
}

static json_t *output_named(const char *output)
{
	autofree char *url = !output		   ? NULL :
			     strstr(output, "://") ? string_copy(output) :
						     path_absolute(output);

	return json_pack("{ss}", "url", url);
}

int wisp_ctl_create(struct wisp_ctl *ctl, const char *session, const char *output)
{
	return send_new(ctl, "create",
			json_pack("{ss,so}", "name", session, "output", output_named(output)));
}

int wisp_ctl_create_flight_recorder(struct wisp_ctl *ctl, const char *session, const char *output)
{
	return send_new(ctl, "create",
			json_pack("{ss,ss,s[o]}", "name", session, "mode", "snapshot",
				  "snapshot_outputs", output_named(output)));
}

int wisp_ctl_enable_event(struct wisp_ctl *ctl, const char *session, const char *domain,
			  const char *pattern, const char *filter)
{
	return send_new(ctl, "enable-event",
			json_pack("{ss,ss,s[{ss,ss*}]}", "session", session, "domain", domain,
				  "rules", "pattern", pattern, "filter", filter));
}

static int on_session(struct wisp_ctl *ctl, const char *request, const char *session)
{
	return send_new(ctl, request, json_pack("{ss}", "session", session));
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
