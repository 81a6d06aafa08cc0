// SPDX-License-Identifier: MIT
/*
 * A sender's connection: each frame is checked and stored, and then acknowledged. That takes a
 * sync, so frames are gathered into batches, which end by size or by age.
 */
#include <unistd.h>

#include "collectord/budget.h"
#include "collectord/hook.h"
#include "collectord/reservation.h"
#include "collectord/server.h"
#include "collectord/store.h"

#define BATCH_NS (50 * MILLISECOND)
#define BATCHES_IN_A_SPOOL 8 /* a spool must hold the batch being synced, and more */
#define INPUT_BYTES_KEPT (64 * KIB)

struct intake {
	struct link *link;
	struct store store;
	u64 position; /* behind the last frame that was stored */
	u64 batch_bytes;
	u64 batch_due; /* on CLOCK_MONOTONIC, while any frame is unacknowledged */
	bool ended;
};

struct frame_handler {
	bool spooled;
	/*
	 * It may move or replace files, so it is acknowledged alone: no frame is resent across it.
	 */
	bool barrier;
	/* One of these. */
	int (*take_bytes)(struct intake *intake, struct cursor body);
	int (*take_json)(struct intake *intake, const json_t *body);
};

static int take_ping(struct intake *intake, struct cursor body)
{
	return link_send(intake->link, FRAME_PONG, &(u64){ now_ns(CLOCK_REALTIME) }, sizeof(u64));
}

static int take_clock(struct intake *intake, const json_t *body)
{
	if (intake->ended)
		return 0;
	return store_clock(&intake->store, json_get_integer(body, "offset_ns"),
			   json_get_integer(body, "error_ns"));
}

static int take_metadata(struct intake *intake, struct cursor body)
{
	const char *folder = cursor_string(&body);

	return store_metadata(&intake->store, folder, body);
}

static int take_packet(struct intake *intake, struct cursor body)
{
	const char *path = cursor_string(&body);
	struct ctf_file_limits limits = cursor_get(&body, struct ctf_file_limits);
	struct ctf_packet_header header = cursor_get(&body, struct ctf_packet_header);

	if (body.failed || header.magic != CTF_MAGIC || header.content_bits % 8 ||
	    header.packet_bits != 8 * (sizeof(header) + body.left) ||
	    header.content_bits < header.packet_bits)
		return fail(-EBADMSG, "a packet for '%.200s' has a bad header", path);
	return pack_check_size(header.content_bits / 8 - sizeof(header)) ?:
		       store_packet(&intake->store, path, limits,
				    (struct ctf_packet){ header, body.at, body.left });
}

static int take_close(struct intake *intake, struct cursor body)
{
	streams_close(&intake->store.streams, cursor_string(&body));
	return 0;
}

static int take_finish(struct intake *intake, const json_t *body)
{
	return store_finish(&intake->store, json_get_string(body, "folder") ?: "",
			    json_object_get(body, "tops"), json_get_bool(body, "ship"));
}

static int take_remove(struct intake *intake, const json_t *body)
{
	return store_remove(&intake->store, json_get_string(body, "folder") ?: "");
}

static int take_end(struct intake *intake, const json_t *body)
{
	intake->ended = true;
	return store_end(&intake->store, json_get_bool(body, "ship"),
			 json_get_bool(body, "incomplete"));
}

static const struct frame_handler handlers[256] = {
	[FRAME_PING] = { .take_bytes = take_ping },
	[FRAME_CLOCK] = { .take_json = take_clock },
	[FRAME_PACKET] = { .spooled = true, .take_bytes = take_packet },
	[FRAME_CLOSE] = { .spooled = true, .take_bytes = take_close },
	[FRAME_METADATA] = { .spooled = true, .barrier = true, .take_bytes = take_metadata },
	[FRAME_FINISH] = { .spooled = true, .barrier = true, .take_json = take_finish },
	[FRAME_REMOVE] = { .spooled = true, .barrier = true, .take_json = take_remove },
	[FRAME_END] = { .spooled = true, .barrier = true, .take_json = take_end },
};

static int acknowledge(struct intake *intake)
{
	int error;

	if (intake->position == intake->store.position)
		return 0;
	error = store_commit(&intake->store, intake->position);
	return error ?: link_send(intake->link, FRAME_ACK, &intake->position, sizeof(u64));
}

static bool batch_is_complete(struct intake *intake)
{
	u64 bytes = intake->position - intake->store.position, now = now_ns(CLOCK_MONOTONIC);

	return !bytes || bytes >= intake->batch_bytes || now >= intake->batch_due ||
	       !link_await_input(intake->link, intake->batch_due - now);
}

static int handle(struct intake *intake, const struct link_frame *frame)
{
	const struct frame_handler *handler = &handlers[frame->type];
	json_auto_t *body = NULL;
	int error = handler->barrier ? acknowledge(intake) : 0;

	if (!error && handler->take_json)
		error = frame_json(frame, &body) ?: handler->take_json(intake, body);
	else if (!error && handler->take_bytes)
		error = handler->take_bytes(intake, frame->body);
	else if (!error)
		error = fail(-EPROTO, "a sender has no frame of type %u", frame->type);
	if (error)
		return error;
	if (intake->position == intake->store.position)
		intake->batch_due = now_ns(CLOCK_MONOTONIC) + BATCH_NS;
	if (handler->spooled)
		intake->position += sizeof(struct frame_header) + frame->body.left;
	if (handler->barrier)
		error = acknowledge(intake);
	if (handler->barrier)
		hooks_release(intake->store.path);
	return error;
}

static int take_frame(struct intake *intake)
{
	struct frame_header header;
	struct link_frame frame;
	int error = link_receive_header(intake->link, WIRE_FRAME_MAX, &header);

	if (error)
		return error;
	budget_take(header.size);
	error = link_receive_body(intake->link, header, &frame) ?: handle(intake, &frame);
	if (header.size > BUDGET_FREE_BYTES)
		text_free(&intake->link->input);
	budget_return(header.size);
	if (error || !batch_is_complete(intake))
		return error;
	error = acknowledge(intake);
	/* A busy sender keeps its buffer, whose pages would cost more than filling them. */
	if (intake->link->input.capacity > INPUT_BYTES_KEPT && !link_has_input(intake->link))
		text_free(&intake->link->input);
	return error;
}

/* A certificate names the host. A client with the shared key names it itself. */
static char *host_of(struct collector_client *client)
{
	return tls_peer_name(client->link.tls) ?:
		       string_copy(json_get_string(client->hello, "host") ?: "");
}

static int welcome(struct intake *intake, struct collector_client *client)
{
	const char *session = json_get_string(client->hello, "session") ?: "";
	const char *id = json_get_string(client->hello, "id") ?: "";
	autofree char *host = host_of(client);
	autofree char *claim = string_printf("%s/%s/%s", host, session, id);
	u64 first = max(json_get_integer(client->hello, "first"), 0);
	u64 spool_size = max(json_get_integer(client->hello, "spool_size"), 0) ?: INT64_MAX;
	struct store *store = &intake->store;
	int error;

	client_claim(client, claim);
	error = store_open(store, host, session, id);
	if (error)
		return error;
	reservation_end(store->path);
	complain("%s: %s '%s'%s", client->address.shown, store->position ? "resumes" : "starts",
		 store->path, first > store->position ? ", of which a part was lost here" : "");
	if (first > store->position)
		store_mark_incomplete(store);
	intake->batch_bytes = min(spool_size / BATCHES_IN_A_SPOOL, BATCH_BYTES_MAX);
	intake->position = max(store->position, first);
	intake->ended = !ctf_is_unfinished(store->folder);
	error = link_send_json(intake->link, FRAME_WELCOME,
			       json_pack("{so,sI,sI,sb}", "folder", json_text(store->path),
					 "position", store->position, "idle_ns", collector.idle_ns,
					 "compress", collector.compress));
	return error ?: store_commit(store, intake->position);
}

static int serve_sender(struct collector_client *client)
{
	struct intake intake = { &client->link, STORE_CLOSED };
	int error = welcome(&intake, client);

	while (!error && !READ_ONCE(collector.stopping))
		error = take_frame(&intake);
	if (intake.position > intake.store.position) {
		KEEP_FAILURE();

		acknowledge(&intake);
	}
	/* The sender closes the link, since only it knows that the last acknowledgement arrived. */
	if (intake.ended && (error == -ENOTCONN || error == -ECONNRESET)) {
		complain("%s: has ended '%s'", client->address.shown, intake.store.path);
		error = 0;
	}
	store_close(&intake.store);
	return error;
}

/* Before a session is made: whether the client is let in, and whether the folder is free. */
static int serve_name_check(struct collector_client *client)
{
	const char *session = json_get_string(client->hello, "session") ?: "";
	autofree char *host = host_of(client), *path = string_printf("%s/%s", host, session);
	int error = path_check_name("host name", host) ?: path_check_name("session name", session);

	return error ?:
		       link_send_json(&client->link, FRAME_WELCOME,
				      json_pack("{so,sb}", "host", json_text(host), "taken",
						!reservation_take(path)));
}

TABLE_ROW(role, send) = { "send", serve_sender };
TABLE_ROW(role, ask) = { "ask", serve_name_check };
