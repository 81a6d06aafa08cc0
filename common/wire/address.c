// SPDX-License-Identifier: MIT
#include "common/wire/address.h"

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/wire/protocol.h"

#define PATH_NAMES_MAX 10
#define NAME_BYTES_CHECKED 200

static void show(struct address *address)
{
	snprintf(address->shown, sizeof(address->shown),
		 strchr(address->host, ':') ? "[%s]:%s" : "%s:%s", address->host, address->port);
}

int check_scheme(const char *text)
{
	static const char *const lttng_schemes[] = { "net://", "net6://", "tcp://", "tcp6://" };
	size_t letters = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789");

	if (is_collector_url(text) || !string_after(text + letters, "://"))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(lttng_schemes); i++) {
		const char *host = string_after(text, lttng_schemes[i]);

		if (host)
			return fail(
				-EINVAL,
				"'%s' is for lttng-relayd; run 'wisp-collectord -o DIR' there "
				"instead, and use " WIRE_SCHEME "%.*s",
				text,
				(int)(*host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":/")),
				host);
	}
	return fail(-EINVAL, "'%s' is no URL that wisp knows; give a folder or " WIRE_SCHEME "HOST",
		    text);
}

int address_parse(const char *text, struct address *address)
{
	const char *start = string_after(text, WIRE_SCHEME) ?: text, *end = strchrnul(start, '/');
	autofree char *copy = strndup(start, end - start);
	bool bracketed = *copy == '[';
	char *host = copy + bracketed, *rest = strchrnul(host, bracketed ? ']' : ':');
	bool closed = *rest == ']';
	autofree char *after = string_copy(rest + closed);
	const char *port = *after == ':' ? after + 1 : *after ? "" : WIRE_PORT;
	u64 number;

	*rest = '\0';
	if (!*host || strlen(host) >= sizeof(address->host) || bracketed != closed ||
	    strchr(port, ':'))
		return fail(
			-EINVAL,
			"'%s' is not an address; write HOST[:PORT], with IPv6 in brackets as in "
			"[::1]:" WIRE_PORT,
			text);
	if (parse_number(port, UINT16_MAX, &number))
		return fail(-EINVAL, "the port in '%s' must be a number up to 65535", text);
	*address = (struct address){ .path = end + !!*end };
	strcpy(address->host, host);
	snprintf(address->port, sizeof(address->port), "%u", (u16)number);
	show(address);
	return 0;
}

int address_resolve(const struct address *address, struct addrinfo **found)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	int error = getaddrinfo(address->host, address->port, &hints, found);

	if (error)
		return fail(-EHOSTUNREACH, "cannot find the host '%s': %s", address->host,
			    gai_strerror(error));
	return 0;
}

int address_listen(const struct addrinfo *place)
{
	autoclose int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int));
	if (place->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ false }, sizeof(int));
	if (bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, SOMAXCONN))
		return -1;
	return steal_fd(fd);
}

struct address address_of_socket(const struct sockaddr *socket_address, socklen_t size)
{
	struct address address = { .path = "" };
	const char *mapped;

	getnameinfo(socket_address, size, address.host, sizeof(address.host), address.port,
		    sizeof(address.port), NI_NUMERICHOST | NI_NUMERICSERV);
	mapped = string_after(address.host, "::ffff:");
	if (mapped)
		memmove(address.host, mapped, strlen(mapped) + 1);
	show(&address);
	return address;
}

struct address address_of_listener(int fd)
{
	struct sockaddr_storage own = {};
	socklen_t size = sizeof(own);

	getsockname(fd, (struct sockaddr *)&own, &size);
	return address_of_socket((struct sockaddr *)&own, size);
}

int check_relative_path(const char *path)
{
	autofree char *names = string_copy(path);
	int count = 0;

	for (char *rest = names; rest;) {
		/* The daemon adds dates and numbers to names that are already at the limit. */
		autofree char *name = strndup(strsep(&rest, "/"), NAME_BYTES_CHECKED);

		if (path_check_name("name", name))
			return fail(-EINVAL, "'%.200s' is refused: %s", path, failure());
		if (++count > PATH_NAMES_MAX)
			return fail(-EINVAL, "'%.200s' is over the limit of %d folders deep", path,
				    PATH_NAMES_MAX);
	}
	return 0;
}
