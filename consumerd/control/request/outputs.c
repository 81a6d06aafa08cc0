// SPDX-License-Identifier: MIT
/* Requests about chunks and snapshots. */
#include "consumerd/control/request.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/rotation.h"
#include "consumerd/session/snapshot.h"

static int rotate_now(struct request *request)
{
	return rotate(request->session, request->result);
}

static int set_rotation(struct request *request)
{
	int error = rotation_configure(request->session, request->arguments);

	rotation_describe(request->session, request->result);
	return error;
}

static int clear(struct request *request)
{
	return rotation_clear(request->session);
}

static int resample_clock(struct request *request)
{
	struct session *session = request->session;
	struct buffer *buffer;

	ctf_clock_resample(&session->clock);
	if (session->trace)
		trace_redeclare(session->trace, NULL);
	session_for_each_buffer(buffer, session)
		buffer_settle(buffer);
	return 0;
}

static int take_snapshot(struct request *request)
{
	return snapshot_record(request->session, request->arguments, request->peer,
			       json_get_array(request->result, "snapshots"));
}

static int add_output(struct request *request)
{
	int id = snapshot_add_output(request->session, request->arguments, request->peer);

	json_object_set_new(request->result, "id", json_integer(id));
	return min(id, 0);
}

static int remove_output(struct request *request)
{
	return snapshot_remove_output(request->session,
				      json_get_string(request->arguments, "name") ?: "");
}

TABLE_ROW(request_type, rotate) = { "rotate", true, rotate_now };
TABLE_ROW(request_type, set_rotation) = { "set-rotation", true, set_rotation };
TABLE_ROW(request_type, resample_clock) = { "resample-clock", true, resample_clock };
TABLE_ROW(request_type, clear) = { "clear", true, clear };
TABLE_ROW(request_type, snapshot) = { "snapshot", true, take_snapshot };
TABLE_ROW(request_type, add_output) = { "add-snapshot-output", true, add_output };
TABLE_ROW(request_type, remove_output) = { "remove-snapshot-output", true, remove_output };
