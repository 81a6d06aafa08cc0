// SPDX-License-Identifier: MIT
/* The request for what sessions have counted so far. */
#include "common/base/guard.h"
#include "consumerd/control/server.h"
#include "consumerd/drain/counting.h"
#include "consumerd/session/privilege.h"

static json_t *describe(struct channel *channel)
{
	json_t *json =
		json_pack("{so,ss,so}", "session", json_text(channel->session->name), "domain",
			  domain_names[channel->domain], "channel", json_text(channel->name));
	GUARD(&channel->counting->lock);

	series_describe(&channel->counting->series, json);
	return json;
}

/* Keys are the events' data, so only those who may read a snapshot of a session get them. */
static int counts(struct request *request)
{
	json_t *list = json_get_array(request->result, "counts");
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link)
		vector_for_each(channel, &session->channels) {
			if (!(*channel)->counting || privilege_to_read(session, request->peer))
				continue;
			channel_flush(*channel);
			json_array_append_new(list, describe(*channel));
		}
	return 0;
}

TABLE_ROW(request_type, counts) = { "counts", false, counts };
