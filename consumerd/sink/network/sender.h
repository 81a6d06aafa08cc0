/* SPDX-License-Identifier: MIT */
/*
 * A sender is the thread that uploads one spool to a collector, and reconnects after a failure. No
 * other thread waits for the network. It owns the spool and outlives its session: once released and
 * fully acknowledged, it deletes the spool and is freed. Only the control thread calls these.
 */
#ifndef WISP_CONSUMERD_SINK_NETWORK_SENDER_H
#define WISP_CONSUMERD_SINK_NETWORK_SENDER_H

#include <urcu/list.h>

#include "common/ctf/clock.h"
#include "common/wire/link.h"
#include "consumerd/control/peer.h"
#include "consumerd/sink/network/gauge.h"
#include "consumerd/sink/network/spool.h"

struct sender {
	struct cds_list_head link;
	struct spool *spool;
	struct peer owner;
	struct address address;
	SSL_CTX *tls;

	pthread_t thread;
	int stop;      /* an eventfd */
	int retry_now; /* another, which cuts a back-off short */
	bool stopping;
	bool released;
	bool finished;
	bool collector_lost_data; /* the collector has lost what it had acknowledged */
	u64 sent;		  /* bytes, over all connections */
	u64 delivered;		  /* the position in the spool at which the last burst ended */
	bool stored_compressed;	  /* the collector keeps packets as they come */
	struct link_gauge gauge;

	pthread_mutex_t lock;
	struct ctf_clock clock; /* without a frequency if the session is gone with its daemon */
	char *folder;		/* at the collector, once known */
	char *last_error;	/* of the last connection, until one makes progress */
	u64 failures;
	bool connected;
};

extern struct cds_list_head senders;

/* Uploads to the URL in the manifest. Takes the spool on success. The caller acts as @owner. */
int sender_start(struct spool *spool, const struct peer *owner, const struct ctf_clock *clock,
		 struct sender **sender);
/* Nothing more will be appended. */
void sender_release(struct sender *sender);
/* Returns whether it had finished. If not, the spool stays on disk. */
bool sender_stop(struct sender *sender);

json_t *sender_json(struct sender *sender);

bool senders_are_connected(void);
/* Gives them a moment to finish. */
void senders_shut_down(void);

#endif
