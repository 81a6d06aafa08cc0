// SPDX-License-Identifier: MIT
/*
 * A request to the monitor's endpoint. The connection ends; an answer has the length that it
 * states, and only GET has the page.
 * Covers: monitor/http
 */
#include <sys/epoll.h>
#include <unistd.h>

#include "monitor/http.h"
#include "tests/fuzz/fuzz.h"

static void write_page(struct text *page, void *unused)
{
	text_add_string(page, "the page");
}

static void require_answer(const char *request, const char *answer)
{
	const char *length = strstr(answer, "Content-Length:"), *body = strstr(answer, "\r\n\r\n");

	require(string_after(answer, "HTTP/1.1 ") && length && body);
	body += strlen("\r\n\r\n");
	require(strlen(body) ==
		(string_after(request, "HEAD ") ? 0 : strtoul(strchr(length, ' '), NULL, 10)));
	require(!string_is(body, "the page") || string_after(request, "GET /metrics"));
}

void fuzz(struct cursor input)
{
	struct http_server server = { "/metrics", "text/plain", write_page, .listener = -1,
				      .events = epoll_create1(EPOLL_CLOEXEC) };
	struct http_connection *connection = server.connections;
	autofree char *request = NULL;
	autoclose int peer = -1;
	char answer[KIB] = "";

	for (int i = 1; i < HTTP_CONNECTIONS_MAX; i++)
		server.connections[i].fd = -1;
	connection->fd = socket_with(input, &peer);
	epoll_ctl(server.events, EPOLL_CTL_ADD, connection->fd,
		  &(struct epoll_event){ EPOLLIN, { connection } });
	while (connection->fd >= 0)
		http_serve(&server);
	http_close(&server);
	request = take_string(&input);
	if (read(peer, answer, sizeof(answer) - 1) > 0)
		require_answer(request, answer);
}
