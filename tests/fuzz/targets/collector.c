// SPDX-License-Identifier: MIT
/*
 * All that a client sends a collector, twice over, and then a reader and a listing of what is
 * stored. Nothing appears outside the collector's folder, and the answers are whole frames.
 * Covers: collectord/intake collectord/store collectord/streams collectord/download
 * collectord/listing common/wire/link common/ctf/packet
 */
#include "collectord/server.h"
#include "tests/fuzz/fuzz.h"

struct collector collector = { .stop = -1, .idle_ns = SECOND };

static void require_frames(int fd)
{
	autolink struct link link = { fd, -1, .patience = SECOND };
	struct frame_header header;
	struct link_frame frame;
	int error;

	do
		error = link_receive_header(&link, WIRE_FRAME_MAX, &header) ?:
				link_receive_body(&link, header, &frame);
	while (!error);
	require(error == -ENOTCONN || error == -ECONNRESET);
}

static void serve(struct cursor input)
{
	int peer;
	struct collector_client client = { .link = { socket_with(input, &peer), -1,
						     .patience = MILLISECOND } };
	int error = link_accept(&client.link, NULL, &client.hello);

	client.link.deadline = 0;
	table_for_each(role, role)
		if (!error && string_is(role->name, json_get_string(client.hello, "role")))
			error = role->serve(&client);
	refused(error);
	link_close(&client.link);
	json_decref(client.hello);
	free(client.claim);
	if (error == -ETIMEDOUT)
		cleanup_close(&peer);
	else
		require_frames(peer);
}

static void serve_role(const char *role)
{
	autofree char *hello =
		string_printf("{\"version\":%d,\"role\":\"%s\"}", WIRE_VERSION, role);
	autotext struct text frame = {};

	text_add(&frame, &(struct frame_header){ FRAME_HELLO, strlen(hello) },
		 sizeof(struct frame_header));
	text_add_string(&frame, hello);
	serve(cursor_over(frame.bytes, frame.length));
}

void fuzz(struct cursor input)
{
	autoclose int top = open(fuzz_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	collector.top = top;
	collector.path = (char *)fuzz_folder;
	collector.compress = input.left % 2;
	serve(input);
	serve(input);
	serve_role("read");
	serve_role("list");
}
