/* SPDX-License-Identifier: MIT */
/* Where a collector is: wisp://HOST[:PORT][/PATH], with an IPv6 address in brackets. */
#ifndef WISP_COMMON_WIRE_ADDRESS_H
#define WISP_COMMON_WIRE_ADDRESS_H

#include <netdb.h>

#include "common/base/memory.h"
#include "common/base/text.h"

#define WIRE_SCHEME "wisp://"

struct address {
	char host[256];
	char port[8];
	char shown[280];  /* HOST:PORT */
	const char *path; /* borrowed; without the first slash */
};

static inline bool is_collector_url(const char *url)
{
	return url && string_after(url, WIRE_SCHEME);
}

/* Fails for a URL of any other scheme, and says what to use instead. */
int check_scheme(const char *text);

/* The scheme may be left out. */
int address_parse(const char *text, struct address *address);

int address_resolve(const struct address *address, struct addrinfo **found);
DEFINE_CLEANUP(struct addrinfo, freeaddrinfo)
#define autoaddrinfo __attribute__((cleanup(cleanup_freeaddrinfo)))

/* A listening socket that does not block; or -1, with errno. One for IPv6 takes IPv4 too. */
int address_listen(const struct addrinfo *place);

struct address address_of_socket(const struct sockaddr *socket_address, socklen_t size);
struct address address_of_listener(int fd);

/* Fails unless @path is visible names between single slashes, which cannot leave their folder. */
int check_relative_path(const char *path);

#endif
