// SPDX-License-Identifier: MIT
#include "consumerd/sink/network/upload.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/base/error.h"
#include "common/base/guard.h"

#define PIECE_BYTES (512 * KIB)
#define PIECES_A_SECOND 50 /* under a bandwidth cap, to keep the rate smooth */
#define STALL_TIMEOUT (60 * SECOND)
#define BURST_MAX_NS (300 * MILLISECOND) /* longer than a collector takes to sync */
#define LOOK_PERIOD MILLISECOND
#define PINGS_PER_READING 6
#define PING_PERIOD_MIN (10 * MILLISECOND)
#define PING_PERIOD_MAX (10 * SECOND)

/* The collector read its clock at some time during a round trip. */
struct clock_reading {
	s64 offset; /* to add to ours */
	u64 error;
};

/* As in gauge.h. It starts at the sender's `delivered`, and its waits add up in the link. */
struct burst {
	u64 began;	  /* or 0 */
	u64 peer_wait_ns; /* the link's, at that time */
	u64 looked_at;	  /* while all of it is in the kernel's hands, or else 0 */
};

struct upload {
	struct sender *sender;
	struct link link;
	u64 position; /* in the spool, up to which it has sent */
	bool between_frames;
	u64 paced_until;
	struct burst burst;

	u64 ping_period;
	u64 ping_due;
	u64 ping_left; /* when, on the session's clock; 0 once it is answered */
	u32 pongs;
	struct clock_reading best; /* of those */
	u64 tolerable_error;
};

/* The session's clock, rather than the wall clock, so that its drift is measured too. */
static u64 session_time(struct sender *sender)
{
	GUARD(&sender->lock);
	const struct ctf_clock *clock = &sender->clock;

	if (!clock->frequency)
		return now_ns(CLOCK_REALTIME);
	return clock->epoch_ns +
	       (u64)((long double)wisp_now(clock->cycles) * SECOND / clock->frequency);
}

static int ping(struct upload *upload)
{
	upload->ping_due = now_ns(CLOCK_MONOTONIC) + upload->ping_period;
	upload->ping_left = session_time(upload->sender);
	return link_send(&upload->link, FRAME_PING, NULL, 0);
}

static void take_pong(struct upload *upload, u64 theirs)
{
	u64 half_trip = (session_time(upload->sender) - upload->ping_left + 1) / 2;
	struct clock_reading reading = { theirs - (upload->ping_left + half_trip), half_trip };

	if (!upload->pongs++ || reading.error < upload->best.error)
		upload->best = reading;
	upload->ping_left = 0;
}

static bool has_clock(struct sender *sender)
{
	GUARD(&sender->lock);

	return sender->clock.frequency;
}

/* A reading whose pings queued behind packets is too imprecise to report. */
static int report_clock(struct upload *upload)
{
	upload->pongs = 0;
	upload->tolerable_error = upload->tolerable_error ?: 4 * upload->best.error;
	if (!has_clock(upload->sender) || upload->best.error > upload->tolerable_error)
		return 0;
	return link_send_json(&upload->link, FRAME_CLOCK,
			      json_pack("{sI,sI}", "offset_ns", upload->best.offset, "error_ns",
					upload->best.error));
}

/* A collector with a full disk still accepts connections, so only progress clears the error. */
static void note_position(struct sender *sender, u64 position)
{
	struct spool *spool = sender->spool;
	bool progressed =
		position > spool->acknowledged || position == smp_load_acquire(&spool->end);

	spool_acknowledge(spool, position);
	if (progressed) {
		GUARD(&sender->lock);

		free(steal(sender->last_error));
	}
}

static int take_answer(struct upload *upload)
{
	struct spool *spool = upload->sender->spool;
	struct link_frame frame;
	int error = link_receive(&upload->link, WIRE_CONTROL_MAX, &frame);
	u64 number;

	if (error)
		return error;
	number = cursor_get(&frame.body, u64);
	if (frame.type == FRAME_PONG && upload->ping_left)
		take_pong(upload, number);
	else if (frame.type == FRAME_ACK && number >= spool->acknowledged &&
		 number <= upload->position)
		note_position(upload->sender, number);
	else
		return fail(-EPROTO, "it sent a frame '%c' out of turn", frame.type);
	return 0;
}

static int measure_clock(struct upload *upload)
{
	int error = 0;

	while (!error && upload->pongs < PINGS_PER_READING)
		error = ping(upload) ?: take_answer(upload);
	return error ?: report_clock(upload);
}

static void note_connection(struct sender *sender, const char *folder)
{
	GUARD(&sender->lock);

	free(sender->folder);
	sender->folder = string_copy(folder);
	WRITE_ONCE(sender->connected, true);
}

static int greet(struct upload *upload)
{
	struct sender *sender = upload->sender;
	const json_t *manifest = sender->spool->manifest;
	u64 first = spool_first(sender->spool), position;
	json_auto_t *hello = json_pack(
		"{ss,ss*,ss*,ss*,sI,sI}", "role", "send", "id", json_get_string(manifest, "id"),
		"host", json_get_string(manifest, "host"), "session",
		json_get_string(manifest, "name"), "first", first, "spool_size",
		json_get_integer(json_object_get(manifest, "options"), "spool_size"));
	json_auto_t *welcome = NULL;
	int error = link_dial(&upload->link, &sender->address, sender->tls, hello, &welcome);

	if (error)
		return error;
	position = json_get_integer(welcome, "position");
	if (position < first)
		WRITE_ONCE(sender->collector_lost_data, true);
	upload->position = min(max(position, first), smp_load_acquire(&sender->spool->end));
	WRITE_ONCE(sender->delivered, upload->position);
	note_position(sender, upload->position);
	upload->ping_period = json_get_integer(welcome, "idle_ns") / 3;
	upload->ping_period = min(max(upload->ping_period, PING_PERIOD_MIN), PING_PERIOD_MAX);
	upload->link.patience = STALL_TIMEOUT;
	WRITE_ONCE(sender->stored_compressed, json_get_bool(welcome, "compress"));
	note_connection(sender, json_get_string(welcome, "folder"));
	return 0;
}

static void begin_burst(struct upload *upload, u64 now)
{
	upload->burst = (struct burst){ now, link_flow(&upload->link).peer_wait_ns };
	upload->link.waited_ns = 0;
}

static void end_burst(struct upload *upload, u64 waited_ns, u64 now)
{
	struct sender *sender = upload->sender;

	gauge_note_burst(&sender->gauge, upload->position - sender->delivered, waited_ns, now);
	WRITE_ONCE(sender->delivered, upload->position);
	upload->burst = (struct burst){};
}

/*
 * Waits for a busy collector say nothing about the network. But through a tunnel or a proxy, a slow
 * link looks like a collector that is busy for good, so all of a long burst's time counts.
 */
static void follow_burst(struct upload *upload, u64 now)
{
	struct burst *burst = &upload->burst;
	u64 *waited = &upload->link.waited_ns;
	struct link_flow flow;

	if (now - burst->began >= BURST_MAX_NS)
		return end_burst(upload, now - burst->began, now);
	if (!burst->looked_at)
		return;
	flow = link_flow(&upload->link);
	if (!flow.busy)
		return end_burst(upload,
				 *waited - min(flow.peer_wait_ns - burst->peer_wait_ns, *waited),
				 now);
	*waited += now - burst->looked_at;
	burst->looked_at = now;
}

static int send_piece(struct upload *upload, u64 end, u64 now)
{
	struct sender *sender = upload->sender;
	u64 bandwidth = sender->gauge.cap;
	u64 most = bandwidth ? bandwidth / PIECES_A_SECOND + 1 : PIECE_BYTES;
	struct spool_extent extent;
	ssize_t size = spool_find(sender->spool, upload->position, &extent);

	if (!upload->burst.began)
		begin_burst(upload, now);
	if (!size)
		size = link_send_file(&upload->link, extent.fd, extent.offset,
				      min(min(most, extent.size), end - upload->position));
	if (size == -ENODATA)
		return spool_damaged(sender->spool);
	if (size < 0)
		return size;
	upload->position += size;
	upload->between_frames = upload->position == end;
	upload->burst.looked_at = upload->between_frames ? now_ns(CLOCK_MONOTONIC) : 0;
	WRITE_ONCE(sender->sent, sender->sent + size);
	if (bandwidth)
		upload->paced_until = max(upload->paced_until, now - SECOND / PIECES_A_SECOND) +
				      size * SECOND / bandwidth;
	return 0;
}

static int wait_for_work(struct upload *upload, u64 duration)
{
	struct pollfd fds[] = { { upload->sender->stop, POLLIN },
				{ upload->sender->spool->grown, POLLIN },
				{ upload->link.fd, POLLIN } };
	struct timespec timeout = timespec_of(upload->burst.looked_at ? LOOK_PERIOD : duration);
	eventfd_t count;

	ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
	if (fds[1].revents)
		eventfd_read(fds[1].fd, &count);
	return 0;
}

static int take_step(struct upload *upload, u64 end)
{
	u64 now = now_ns(CLOCK_MONOTONIC);
	bool can_ping = upload->between_frames && !upload->ping_left;

	if (READ_ONCE(upload->sender->stopping))
		return fail(-ECANCELED, "the daemon is stopping");
	if (upload->burst.began)
		follow_burst(upload, now);
	if (link_has_input(&upload->link))
		return take_answer(upload);
	if (can_ping && upload->pongs == PINGS_PER_READING)
		return report_clock(upload);
	if (can_ping && now >= upload->ping_due)
		return ping(upload);
	if (upload->position < end)
		return now < upload->paced_until ?
			       wait_for_work(upload, upload->paced_until - now) :
			       send_piece(upload, end, now);
	if (!can_ping && now > upload->ping_due + STALL_TIMEOUT)
		return fail(-ETIMEDOUT, "it has stopped answering");
	return wait_for_work(upload, can_ping ? upload->ping_due - now : upload->ping_period);
}

int upload(struct sender *sender)
{
	struct upload upload = { sender, LINK_CLOSED, .between_frames = true };
	int error;

	upload.link.cancel = sender->stop;
	error = greet(&upload) ?: measure_clock(&upload);
	while (!error) {
		bool released = smp_load_acquire(&sender->released);
		u64 end = smp_load_acquire(&sender->spool->end);

		if (released && sender->spool->acknowledged == end)
			break;
		error = take_step(&upload, end);
	}
	link_close(&upload.link);
	return error;
}
