/* SPDX-License-Identifier: MIT */
/*
 * The port and its clients. Each has a thread, so one that stalls holds up nobody else. What a
 * client came for is its role, a TABLE_ROW(role, name).
 */
#ifndef WISP_COLLECTORD_SERVER_H
#define WISP_COLLECTORD_SERVER_H

#include <urcu/list.h>

#include "collectord/collector.h"
#include "common/base/table.h"

struct client {
	struct cds_list_head entry;
	struct link link;
	struct address address;
	json_t *hello;
	u64 arrived;
	char *claim; /* see client_claim() */
	bool evicted;
};

struct role {
	const char *name;
	/* A failure is logged, and told to the client. */
	int (*serve)(struct client *client);
};

TABLE_DECLARE(role);

/* With no @address, the usual port. */
int server_listen(const char *address, bool insecure);
/* Returns after a signal, once every client is gone. */
void server_run(void);

/* Disconnects whoever claimed @name before: a sender returns long before its old link times out. */
void client_claim(struct client *client, const char *name);

#endif
