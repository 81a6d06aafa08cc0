// SPDX-License-Identifier: MIT
/* Requests about chunks and snapshots. */
#include "consumerd/control/request.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/rotation.h"
#include "consumerd/session/snapshot.h"

static int rotate_now(struct request *request)
{
	return rotate(request->session, &request->message.chunk) ?:
								   request_answer(request, "chunk");
}

static int set_rotation(struct request *request)
{
	int error = rotation_configure(request->session, &request->message.schedule);

	rotation_describe(request->session, &request->message.spec);
	model_write(&session_model, &request->message.spec, request->result, AS_RESULT,
		    "rotation chunks");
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
	struct message *message = &request->message;
	int error = snapshot_record(request->session, &message->destination, request->peer,
				    &message->snapshots);

	return error ?: request_answer(request, "snapshots");
}

static int add_output(struct request *request)
{
	int id =
		snapshot_add_output(request->session, &request->message.destination, request->peer);

	json_object_set_new(request->result, "id", json_integer(id));
	return min(id, 0);
}

static int remove_output(struct request *request)
{
	return snapshot_remove_output(request->session, request->message.object_name ?: "");
}

TABLE_ROW(request_type, rotate) = { "rotate", true, rotate_now };
TABLE_ROW(request_type, set_rotation) = { "set-rotation", true, set_rotation };
TABLE_ROW(request_type, resample_clock) = { "resample-clock", true, resample_clock };
TABLE_ROW(request_type, clear) = { "clear", true, clear };
TABLE_ROW(request_type, snapshot) = { "snapshot", true, take_snapshot };
TABLE_ROW(request_type, add_output) = { "add-snapshot-output", true, add_output };
TABLE_ROW(request_type, remove_output) = { "remove-snapshot-output", true, remove_output };
