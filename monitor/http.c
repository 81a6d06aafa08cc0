// SPDX-License-Identifier: MIT
#include "monitor/http.h"

#include <netdb.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/units.h"

/* The port must be given, and the host need not. */
static int resolve(const char *typed, struct addrinfo **found)
{
	const char *host = !strchr(typed, ':') ? "127.0.0.1:" : *typed == ':' ? "127.0.0.1" : "";
	autofree char *whole = string_printf("%s%s", host, typed);
	struct address address;

	if (address_parse(whole, &address) || strchr(typed, '/') || whole[strlen(whole) - 1] == ']')
		return fail(-EINVAL,
			    "'%s' is not an address to listen on; write it like 9346, 0.0.0.0:9346 "
			    "or [::1]:9346",
			    typed);
	if (address_resolve(&address, found))
		return fail(-EINVAL, "%s; give one of this machine's addresses", failure());
	return 0;
}

static int watch(struct http_server *server, int operation, int fd, u32 events,
		 struct http_connection *connection)
{
	return epoll_ctl(server->events, operation, fd,
			 &(struct epoll_event){ events, { .ptr = connection } });
}

int http_open(struct http_server *server, const char *address)
{
	autoaddrinfo struct addrinfo *found = NULL;
	int error = resolve(address, &found);

	if (error)
		return error;
	for (int i = 0; i < HTTP_CONNECTIONS_MAX; i++)
		server->connections[i].fd = -1;
	server->events = epoll_create1(EPOLL_CLOEXEC);
	server->listener = address_listen(found);
	if (server->listener < 0 || watch(server, EPOLL_CTL_ADD, server->listener, EPOLLIN, NULL))
		error = fail(-EADDRNOTAVAIL,
			     "cannot listen on '%s': %m; choose another address or port", address);
	if (error)
		http_close(server);
	else
		server->address = address_of_listener(server->listener);
	return error;
}

static void hang_up(struct http_server *server, struct http_connection *connection)
{
	/* A child that has not yet called exec may share the socket, so closing is not enough. */
	watch(server, EPOLL_CTL_DEL, connection->fd, 0, NULL);
	cleanup_close(&connection->fd);
	text_free(&connection->request);
	text_free(&connection->response);
	*connection = (struct http_connection){ .fd = -1 };
}

static void admit(struct http_server *server)
{
	int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct http_connection *oldest = server->connections;

	if (fd < 0)
		return;
	for (int i = 1; i < HTTP_CONNECTIONS_MAX; i++)
		if (server->connections[i].number < oldest->number)
			oldest = &server->connections[i];
	hang_up(server, oldest);
	oldest->fd = fd;
	oldest->number = ++server->accepted;
	watch(server, EPOLL_CTL_ADD, fd, EPOLLIN, oldest);
}

/* NULL for a request that gets the page. */
static const char *refusal(const struct http_server *server, const struct text *request)
{
	const char *target =
		string_after(request->bytes, "GET ") ?: string_after(request->bytes, "HEAD ");
	const char *rest = target ? string_after(target, server->path) : NULL;

	if (request->length >= HTTP_REQUEST_MAX)
		return "431 Request Header Fields Too Large";
	if (!target)
		return "405 Method Not Allowed";
	return rest && (*rest == ' ' || *rest == '?') ? NULL : "404 Not Found";
}

static void respond(struct http_server *server, struct http_connection *connection)
{
	const char *refused = refusal(server, &connection->request);
	autotext struct text page = {};

	if (refused)
		text_printf(&page, "%s; try GET %s\n", refused, server->path);
	else
		server->write_page(&page, server->state);
	text_printf(&connection->response,
		    "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nAllow: GET, "
		    "HEAD\r\nConnection: close\r\n\r\n",
		    refused ?: "200 OK", server->content_type, page.length);
	if (!string_after(connection->request.bytes, "HEAD "))
		text_add(&connection->response, page.bytes, page.length);
	watch(server, EPOLL_CTL_MOD, connection->fd, EPOLLOUT, connection);
}

/* These two say whether the connection goes on. */
static bool receive(struct http_server *server, struct http_connection *connection)
{
	struct text *request = &connection->request;
	char bytes[HTTP_REQUEST_MAX];
	ssize_t size = read(connection->fd, bytes, sizeof(bytes));

	if (size <= 0)
		return size < 0 && errno == EAGAIN;
	text_add(request, bytes, size);
	if (request->length >= HTTP_REQUEST_MAX || strstr(request->bytes, "\n\r\n") ||
	    strstr(request->bytes, "\n\n"))
		respond(server, connection);
	return true;
}

static bool transmit(struct http_connection *connection)
{
	const struct text *response = &connection->response;
	ssize_t size = send(connection->fd, response->bytes + connection->sent,
			    response->length - connection->sent, MSG_NOSIGNAL);

	if (size < 0)
		return errno == EAGAIN;
	connection->sent += size;
	return connection->sent < response->length;
}

void http_serve(struct http_server *server)
{
	struct http_connection *connection;
	struct epoll_event event;

	if (epoll_wait(server->events, &event, 1, 0) != 1)
		return;
	connection = event.data.ptr;
	if (!connection)
		admit(server);
	else if (!(connection->response.length ? transmit(connection) :
						 receive(server, connection)))
		hang_up(server, connection);
}

void http_close(struct http_server *server)
{
	for (int i = 0; i < HTTP_CONNECTIONS_MAX; i++)
		hang_up(server, &server->connections[i]);
	cleanup_close(&server->listener);
	cleanup_close(&server->events);
}
