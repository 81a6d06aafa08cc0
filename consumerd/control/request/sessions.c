// SPDX-License-Identifier: MIT
/* Requests about the life of sessions, and of the daemon. */
#include <malloc.h>
#include <unistd.h>

#include "common/wire/control.h"
#include "consumerd/control/server.h"
#include "consumerd/session/recovery/recover.h"
#include "consumerd/source/source.h"

static int describe(struct request *request)
{
	session_status(request->session, false, request->result);
	return 0;
}

static int describe_with_problems(struct request *request)
{
	session_flush(request->session);
	session_status(request->session, true, request->result);
	return 0;
}

static int create(struct request *request)
{
	int error = session_create(&request->message.spec, request->peer, &request->session);

	if (error)
		return error;
	recovery_remind();
	if (request->message.transient)
		client_adopt(request->client, request->session);
	return describe(request);
}

static int start(struct request *request)
{
	struct session *session = request->session;

	if (session->active) {
		warn_user("session '%s' is already recording", session->name);
		return describe(request);
	}
	if (!session->channels.count)
		return fail(-EINVAL,
			    "session '%s' would record nothing; first run 'wisp enable-event'",
			    session->name);
	return session_start(session) ?: describe(request);
}

static int stop(struct request *request)
{
	if (!request->session->active)
		warn_user("session '%s' was not recording", request->session->name);
	session_stop(request->session);
	return describe_with_problems(request);
}

static int destroy(struct request *request)
{
	session_destroy(request->session, request->result);
	/* Its memory lay among that of sessions that go on, where free() cannot give it back. */
	malloc_trim(0);
	return 0;
}

static int regenerate(struct request *request)
{
	session_restate(request->session);
	return 0;
}

static int list(struct request *request)
{
	json_t *list = json_get_array(request->result, "sessions");
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link)
		json_array_append_new(list, session_status(session, false, json_object()));
	return 0;
}

static int daemon_status(struct request *request)
{
	struct session *session;
	int count = 0;

	cds_list_for_each_entry(session, &sessions, link)
		count++;
	json_object_update_new(request->result,
			       json_pack("{si,si,ss,ss,si}", "pid", getpid(), "uid", geteuid(),
					 "version", WISP_VERSION, "folder",
					 place_folder(geteuid()).text, "sessions", count));
	return 0;
}

static int daemon_stop(struct request *request)
{
	if (request->peer->uid && request->peer->uid != geteuid())
		return fail(-EPERM, "only root may stop root's daemon");
	loop_quit();
	return daemon_status(request);
}

TABLE_ROW(request_type, create) = { "create", false, create };
TABLE_ROW(request_type, start) = { "start", true, start };
TABLE_ROW(request_type, stop) = { "stop", true, stop };
TABLE_ROW(request_type, destroy) = { "destroy", true, destroy };
TABLE_ROW(request_type, status) = { "status", true, describe_with_problems };
TABLE_ROW(request_type, regenerate) = { "regenerate", true, regenerate };
TABLE_ROW(request_type, list) = { "list", false, list };
TABLE_ROW(request_type, daemon_status) = { "daemon-status", false, daemon_status };
TABLE_ROW(request_type, daemon_stop) = { "daemon-stop", false, daemon_stop };
