/* SPDX-License-Identifier: MIT */
/*
 * Accepts connections, and owns the clients. Each has a thread, so one that stalls delays no other.
 * A client's hello names a role (send, read, list or ask), and each role is a TABLE_ROW(role,
 * name).
 */
#ifndef WISP_COLLECTORD_SERVER_H
#define WISP_COLLECTORD_SERVER_H

#include <urcu/list.h>

#include "collectord/collector.h"
#include "common/base/table.h"

struct collector_client {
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
	/* A failure is logged, and sent to the client. */
	int (*serve)(struct collector_client *client);
};

TABLE_DECLARE(role);

/* With no @address, the usual port. */
int server_listen(const char *address, bool insecure);
/* Returns after a signal, once every client is gone. */
void server_run(void);

/* Disconnects any earlier client with this @name: a sender may reconnect before that times out. */
void client_claim(struct collector_client *client, const char *name);

#endif
