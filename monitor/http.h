/* SPDX-License-Identifier: MIT */
/*
 * Just enough HTTP to be scraped: one page, one request for each connection, and no waiting. When
 * all places are taken, the oldest connection makes room, so idle peers cannot shut others out.
 */
#ifndef WISP_MONITOR_HTTP_H
#define WISP_MONITOR_HTTP_H

#include "common/base/text.h"
#include "common/wire/address.h"

#define HTTP_CONNECTIONS_MAX 16
#define HTTP_REQUEST_MAX 8192

struct http_connection {
	int fd; /* -1 when the place is free */
	u64 number;
	struct text request;
	struct text response;
	size_t sent;
};

struct http_server {
	const char *path;
	const char *content_type;
	void (*write_page)(struct text *page, void *state);
	void *state;

	/* Private; zeroed at first. */
	int events; /* readable when http_serve() has work */
	int listener;
	struct address address; /* as bound, with the port that it got */
	u64 accepted;
	struct http_connection connections[HTTP_CONNECTIONS_MAX];
};

/* @address is PORT, HOST:PORT or [HOST]:PORT. Without a host it is on loopback. */
int http_open(struct http_server *server, const char *address);
void http_serve(struct http_server *server);
void http_close(struct http_server *server);

#endif
