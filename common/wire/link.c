// SPDX-License-Identifier: MIT
#include "common/wire/link.h"

#include <linux/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/base/error.h"

#define TLS_FIRST_BYTE 0x16
#define REFUSAL_LINGER_NS SECOND
#define UNSENT_MAX (128 * KIB) /* in the socket, so that a queue shows in the spool */
#define DELAYED_SEGMENTS 2     /* whose acknowledgement a receiver may put off */
#define COPIED_PIECE (64 * KIB)
#define DEAD_LINK_MS 15000 /* without an answer from the other side's kernel */

static int wait_for(struct link *link, short events)
{
	struct pollfd fds[] = { { link->fd, events }, { link->cancel, POLLIN } };
	u64 now = now_ns(CLOCK_MONOTONIC);
	u64 left = link->deadline ? max(link->deadline, now) - now : link->patience;
	struct timespec timeout = timespec_of(min(left, link->patience));

	if (!left || !ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL))
		return left < link->patience ?
			       fail(-ETIMEDOUT, "it stalled before it had greeted") :
			       fail(-ETIMEDOUT, "it stalled for %s",
				    show_duration(link->patience).text);
	return fds[1].revents ? fail(-ECANCELED, "this side is stopping") : 0;
}

static int wait_for_room(struct link *link)
{
	u64 began = now_ns(CLOCK_MONOTONIC);
	int error = wait_for(link, POLLOUT);

	link->waited_ns += now_ns(CLOCK_MONOTONIC) - began;
	return error;
}

static int broken(int cause)
{
	return cause ? fail(-ECONNRESET, "the connection broke: %s", strerror(cause)) :
		       fail(-ENOTCONN, "it closed the connection");
}

/* After a call that gave @result and made no progress: waits until it is worth repeating. */
static int recover(struct link *link, ssize_t result, short events)
{
	int cause = result || link->tls ? errno : 0;

	if (!link->tls) {
		if (cause != EAGAIN && cause != EINTR)
			return broken(cause);
		return events == POLLOUT ? wait_for_room(link) : wait_for(link, events);
	}
	switch (SSL_get_error(link->tls, result)) {
	case SSL_ERROR_WANT_READ:
		return wait_for(link, POLLIN);
	case SSL_ERROR_WANT_WRITE:
		return wait_for_room(link);
	case SSL_ERROR_ZERO_RETURN:
		return broken(0);
	case SSL_ERROR_SSL:
		link->mute = true;
		return tls_failure(link->tls);
	default:
		link->mute = true;
		return broken(cause);
	}
}

/* Counts in @done what has passed, failure or not. */
static int transfer(struct link *link, short direction, void *bytes, size_t size, size_t *done)
{
	int error = 0;

	for (*done = 0; !error && *done < size;) {
		void *at = (u8 *)bytes + *done;
		size_t left = size - *done;
		ssize_t moved;

		if (link->tls) {
			ERR_clear_error();
			moved = direction == POLLIN ? SSL_read(link->tls, at, left) :
						      SSL_write(link->tls, at, left);
		} else {
			moved = direction == POLLIN ? read(link->fd, at, left) :
						      write(link->fd, at, left);
		}
		if (moved > 0)
			*done += moved;
		else
			error = recover(link, moved, direction);
	}
	return error;
}

int link_write(struct link *link, const void *bytes, size_t size)
{
	size_t done;
	int error = transfer(link, POLLOUT, (void *)bytes, size, &done);

	link->mute |= !!error;
	return error;
}

static ssize_t copy_file(struct link *link, int fd, off_t offset, size_t size)
{
	char piece[COPIED_PIECE];
	ssize_t got = pread(fd, piece, min(size, sizeof(piece)), offset);

	return got <= 0 ? -ENODATA : link_write(link, piece, got) ?: got;
}

ssize_t link_send_file(struct link *link, int fd, off_t offset, size_t size)
{
	ssize_t sent;
	int error = 0;

	if (link->tls)
		return copy_file(link, fd, offset, size);
	while (!error && (sent = sendfile(link->fd, fd, &offset, size)) <= 0) {
		/* Not every file system can splice. */
		if (!sent || errno == EIO || errno == EINVAL)
			return copy_file(link, fd, offset, size);
		error = recover(link, sent, POLLOUT);
	}
	link->mute |= !!error;
	return error ?: sent;
}

struct link_flow link_flow(const struct link *link)
{
	struct tcp_info info = {};

	getsockopt(link->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return (struct link_flow){ info.tcpi_notsent_bytes || info.tcpi_unacked > DELAYED_SEGMENTS,
				   info.tcpi_rwnd_limited * MICROSECOND };
}

int link_send(struct link *link, enum frame_type type, const void *body, size_t size)
{
	autotext struct text frame = {};

	text_add(&frame, &(struct frame_header){ type, size }, sizeof(struct frame_header));
	text_add(&frame, body, size);
	return link_write(link, frame.bytes, frame.length);
}

int link_send_json(struct link *link, enum frame_type type, json_t *body)
{
	autofree char *text = json_dumps(body, JSON_COMPACT);

	json_decref(body);
	if (!text)
		return fail(-EILSEQ, "names and paths must be UTF-8");
	return link_send(link, type, text, strlen(text));
}

bool link_await_input(struct link *link, u64 ns)
{
	struct pollfd socket = { link->fd, POLLIN };
	struct timespec timeout = timespec_of(ns);

	return (link->tls && SSL_has_pending(link->tls)) || ppoll(&socket, 1, &timeout, NULL) > 0;
}

bool link_has_input(struct link *link)
{
	return link_await_input(link, 0);
}

int link_receive_header(struct link *link, size_t limit, struct frame_header *header)
{
	size_t done;
	int error = transfer(link, POLLIN, header, sizeof(*header), &done);

	if (error == -ENOTCONN && done)
		return fail(-EPROTO, "it sent a truncated frame: %zu bytes of the header", done);
	if (!error && header->size > limit)
		return fail(-EMSGSIZE, "it sent a frame of %s, over the limit of %s",
			    show_size(header->size).text, show_size(limit).text);
	return error;
}

int link_receive_body(struct link *link, struct frame_header header, struct link_frame *frame)
{
	char *body = text_reserve(&link->input, header.size);
	size_t done;
	int error = transfer(link, POLLIN, body, header.size, &done);

	if (error == -ENOTCONN)
		return fail(-EPROTO, "it sent a truncated frame: %zu of %u bytes", done,
			    header.size);
	*frame = (struct link_frame){ header.type, cursor_over(body, header.size) };
	return error;
}

int link_receive(struct link *link, size_t limit, struct link_frame *frame)
{
	struct frame_header header;
	int error =
		link_receive_header(link, limit, &header) ?: link_receive_body(link, header, frame);

	if (!error && frame->type == FRAME_REFUSAL)
		return fail(-EACCES, "refused: %.*s", (int)frame->body.left, frame->body.at);
	return error;
}

int frame_json(const struct link_frame *frame, json_t **object)
{
	*object = frame->body.left > WIRE_CONTROL_MAX ?
			  NULL :
			  json_loadb((const char *)frame->body.at, frame->body.left, 0, NULL);
	if (json_is_object(*object))
		return 0;
	json_decref(steal(*object));
	return fail(-EPROTO, "frame '%c' does not hold a JSON object of up to %s", frame->type,
		    show_size(WIRE_CONTROL_MAX).text);
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static int start_tls(struct link *link, SSL_CTX *context)
{
	link->tls = SSL_new(context);
	if (!link->tls || !SSL_set_fd(link->tls, link->fd))
		return fail(-ENOMEM, "OpenSSL cannot set up the connection");
	return 0;
}

static int shake_hands(struct link *link, int (*step)(SSL *))
{
	int error = 0, result;

	for (ERR_clear_error(); !error && (result = step(link->tls)) != 1; ERR_clear_error())
		error = recover(link, result, 0);
	return error;
}

static int connect_to(struct link *link, const struct addrinfo *place)
{
	socklen_t size = sizeof(int);
	int cause = 0, error;

	cleanup_close(&link->fd);
	link->fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (link->fd < 0 ||
	    (connect(link->fd, place->ai_addr, place->ai_addrlen) && errno != EINPROGRESS))
		return fail(-EHOSTUNREACH, "cannot connect: %s", strerror(errno));
	error = wait_for(link, POLLOUT);
	if (error && error != -ETIMEDOUT)
		return error;
	getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &cause, &size);
	if (error || cause)
		return fail(-EHOSTUNREACH, "cannot connect: %s", strerror(cause ?: ETIMEDOUT));
	set_option(link->fd, IPPROTO_TCP, TCP_NODELAY, true);
	set_option(link->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_MAX);
	set_option(link->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, DEAD_LINK_MS);
	return 0;
}

int link_dial(struct link *link, const struct address *address, SSL_CTX *context, json_t *hello,
	      json_t **welcome)
{
	autoaddrinfo struct addrinfo *places = NULL;
	int error = address_resolve(address, &places);
	struct link_frame frame;

	for (const struct addrinfo *place = places; place; place = place->ai_next)
		if ((error = connect_to(link, place)) != -EHOSTUNREACH)
			break;
	if (!error && context && !(error = start_tls(link, context))) {
		/* This takes an IP address too. */
		error = SSL_set1_host(link->tls, address->host) ?
				shake_hands(link, SSL_connect) :
				fail(-EINVAL, "no certificate can name '%s'", address->host);
	}
	if (error)
		return error;
	json_object_set_new(hello, "version", json_integer(WIRE_VERSION));
	/* A collector that refuses our certificate has hung up, and left its reason to be read. */
	if (link_send_json(link, FRAME_HELLO, json_incref(hello)) == -EILSEQ)
		return -EILSEQ;
	error = link_receive(link, WIRE_CONTROL_MAX, &frame);
	if (error == -EMSGSIZE || (!error && frame.type != FRAME_WELCOME))
		return fail(-EACCES, "it is not a wisp-collectord; check the port");
	return error ?: frame_json(&frame, welcome);
}

/* The first byte tells TLS from frames, so each mismatch gets an answer that it can read. */
static int secure(struct link *link, SSL_CTX *context)
{
	ssize_t got;
	int error = 0;
	u8 first;

	while (!error && (got = recv(link->fd, &first, 1, MSG_PEEK)) != 1)
		error = recover(link, got, POLLIN);
	if (error)
		return error;
	if (first != TLS_FIRST_BYTE && first != FRAME_HELLO)
		return fail(-EPROTO, "this is wisp-collectord, and that was not its protocol");
	if (!context)
		return first == FRAME_HELLO ? 0 :
					      fail(-EACCES, "this collector has no key for TLS");
	if (first == FRAME_HELLO)
		return fail(-EACCES, "this collector needs --key-file, or --cert, --key and --ca");
	return start_tls(link, context) ?: shake_hands(link, SSL_accept);
}

int link_accept(struct link *link, SSL_CTX *context, json_t **hello)
{
	struct link_frame frame;
	int error;

	set_option(link->fd, IPPROTO_TCP, TCP_NODELAY, true);
	link->deadline = now_ns(CLOCK_MONOTONIC) + WIRE_GREETING_NS;
	error = secure(link, context) ?: link_receive(link, WIRE_CONTROL_MAX, &frame);
	if (!error && frame.type != FRAME_HELLO)
		return fail(-EPROTO, "the first frame must be a hello");
	error = error ?: frame_json(&frame, hello);
	if (!error && json_get_integer(*hello, "version") != WIRE_VERSION)
		return fail(-EPROTO,
			    "this collector speaks version %d of the protocol, not %lld; use the "
			    "same wisp on both sides",
			    WIRE_VERSION, json_get_integer(*hello, "version"));
	return error;
}

/* Closing a socket that has unread input resets it, and the reset could overtake the reason. */
void link_refuse(struct link *link)
{
	autofree char *reason = string_copy(failure());
	char unwanted[16 * KIB];

	link->deadline = now_ns(CLOCK_MONOTONIC) + REFUSAL_LINGER_NS;
	if (!link->mute && (!link->tls || SSL_is_init_finished(link->tls)))
		link_send(link, FRAME_REFUSAL, reason, strlen(reason));
	shutdown(link->fd, SHUT_WR);
	while (!wait_for(link, POLLIN) && read(link->fd, unwanted, sizeof(unwanted)) > 0)
		;
}

void link_close(struct link *link)
{
	SSL_free(steal(link->tls));
	cleanup_close(&link->fd);
	link->fd = -1;
	text_free(&link->input);
}
