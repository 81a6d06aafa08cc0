// SPDX-License-Identifier: MIT
#include "ctl/monitor/daemon.h"

#include <wisp/ctl.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "ctl/monitor/counts.h"
#include "monitor/metrics.h"

/* Sampling waits meanwhile. A request that takes longer is still carried out. */
#define TIMEOUT_MS 2000

static const struct {
	const char *name;
	const char *member; /* of a session's status */
	const char *meaning;
} session_metrics[] = {
	{ "wisp_session_active", "active", "One while the session records" },
	{ "wisp_session_events_total", "events", "Events stored" },
	{ "wisp_session_written_bytes_total", "bytes", "Size of the events stored" },
	{ "wisp_session_lost_events_total", "lost", "Events lost" },
	{ "wisp_session_gaps_total", "gaps", "Losses of unknown size" },
	{ "wisp_session_lag_bytes", "unread_bytes", "Events in the rings and not yet stored" },
};

/* One request on a connection of its own, with @key set to @value unless that is NULL. */
static int ask_once(const char *request, const char *key, const char *value, json_t **result)
{
	json_auto_t *arguments = value ? json_pack("{so}", key, json_text(value)) : json_object();
	autofree char *text = json_dumps(arguments, 0);
	struct wisp_ctl *ctl;
	const char *answer;
	int error = wisp_ctl_open(0, &ctl);

	if (error)
		return error;
	wisp_ctl_set_timeout(ctl, TIMEOUT_MS);
	error = wisp_ctl_request(ctl, request, text, &answer);
	if (!error && result)
		*result = json_loads(answer, 0, NULL);
	wisp_ctl_close(ctl);
	return error;
}

int daemon_check_actions(const char *trigger, const char *session)
{
	json_auto_t *status = NULL, *list = NULL;
	int error = session ? ask_once("status", "session", session, &status) : 0;
	json_t *known;
	size_t index;

	if (error == -ENOTCONN ||
	    (status && !string_is(json_get_string(status, "mode"), "snapshot")))
		return fail(-ENOENT,
			    "'%s' is not a flight recorder; make one with 'wisp create --snapshot'",
			    session);
	if (error || !trigger)
		return error;
	ask_once("list-triggers", NULL, NULL, &list);
	json_array_foreach(json_object_get(list, "triggers"), index, known)
		if (string_is(json_get_string(known, "name"), trigger))
			return 0;
	return fail(-ENOENT,
		    "there is no trigger '%s'; make it with 'wisp add-trigger --condition manual'",
		    trigger);
}

static void act(const char *request, const char *key, const char *name)
{
	int error = name ? ask_once(request, key, name, NULL) : 0;

	if (error == -ETIMEDOUT)
		complain("the daemon is still busy with '%s'; not waiting for it", name);
	else if (error)
		complain("%s '%s' failed: %s", request, name, failure());
}

void daemon_run_actions(const char *trigger, const char *session)
{
	act("fire-trigger", "name", trigger);
	act("snapshot", "session", session);
}

void daemon_add_metrics(struct text *page)
{
	json_auto_t *result = NULL, *counts = NULL;
	bool up = !ask_once("list", NULL, NULL, &result);
	json_t *sessions = json_object_get(result, "sessions"), *session;
	size_t index;

	metrics_add_family(page, "wisp_daemon_up", "One if the daemon answered");
	metrics_add_value(page, "wisp_daemon_up", (const char *[]){ NULL }, up);
	for (size_t i = 0; json_array_size(sessions) && i < ARRAY_SIZE(session_metrics); i++) {
		metrics_add_family(page, session_metrics[i].name, session_metrics[i].meaning);
		json_array_foreach(sessions, index, session) {
			const char *labels[] = { "session", json_get_string(session, "name") ?: "",
						 NULL };
			const json_t *value = json_object_get(session, session_metrics[i].member);

			metrics_add_value(page, session_metrics[i].name, labels,
					  json_is_true(value) ? 1 : json_number_value(value));
		}
	}
	if (json_array_size(sessions) && !ask_once("counts", NULL, NULL, &counts))
		counts_add_metrics(page, json_object_get(counts, "counts"));
}
