/* SPDX-License-Identifier: MIT */
/*
 * One connection, with or without TLS, that carries frames. One thread uses it. Every call that
 * waits gives up in time, and error lines call the other side "it". Ignore SIGPIPE.
 */
#ifndef WISP_COMMON_WIRE_LINK_H
#define WISP_COMMON_WIRE_LINK_H

#include "common/wire/address.h"
#include "common/wire/protocol.h"
#include "common/wire/tls.h"

struct link {
	int fd;
	int cancel; /* borrowed: while it is readable, waits give -ECANCELED */
	SSL *tls;
	u64 patience; /* how long the other side may make no progress */
	u64 deadline; /* if not 0, on CLOCK_MONOTONIC: progress or not */
	struct text input;
	u64 waited_ns; /* for room to write */
	bool mute; /* a write was left unfinished, or TLS has failed: no more frames can follow */
};

#define LINK_CLOSED ((struct link){ -1, -1, .patience = WIRE_GREETING_NS })

struct link_frame {
	enum frame_type type;
	struct cursor body; /* it lasts until the next is received */
};

/* Connects and greets. -EACCES means that it answered and refused. The caller owns @welcome. */
int link_dial(struct link *link, const struct address *address, SSL_CTX *context, json_t *hello,
	      json_t **welcome);
/* For a link that has its socket. Leaves the deadline running. The caller owns @hello. */
int link_accept(struct link *link, SSL_CTX *context, json_t **hello);
/* Tells the other side the error line, and gives it a moment to read that. */
void link_refuse(struct link *link);
void link_close(struct link *link);
#define autolink __attribute__((cleanup(link_close)))

int link_write(struct link *link, const void *bytes, size_t size);
int link_send(struct link *link, enum frame_type type, const void *body, size_t size);
int link_send_json(struct link *link, enum frame_type type, json_t *body); /* takes it */
/* Sends some of @size bytes, uncopied unless there is TLS. Gives -ENODATA if it can read none. */
ssize_t link_send_file(struct link *link, int fd, off_t offset, size_t size);

struct link_flow {
	bool busy;	  /* the other side's kernel lacks some of what has been written */
	u64 peer_wait_ns; /* for how long its window has been full; the kernel counts in ticks */
};

struct link_flow link_flow(const struct link *link);

/* Whether receiving would find something, without waiting. */
bool link_has_input(struct link *link);
/* The same, but it waits so long for that. */
bool link_await_input(struct link *link, u64 ns);

/* Gives -ENOTCONN if the other side has left between frames. */
int link_receive_header(struct link *link, size_t limit, struct frame_header *header);
int link_receive_body(struct link *link, struct frame_header header, struct link_frame *frame);
/* Both, for a client. A refusal becomes -EACCES and the error line. */
int link_receive(struct link *link, size_t limit, struct link_frame *frame);

/* The caller owns the object. */
int frame_json(const struct link_frame *frame, json_t **object);

#endif
