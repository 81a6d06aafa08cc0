/* SPDX-License-Identifier: MIT */
/*
 * Decides whether a link can take packets uncompressed. It can while they would use at most a
 * quarter of it, which leaves the rest to the traced programs' own traffic.
 *
 * A link shows its speed only by making the sender wait. Until then it is tried with a queue that
 * grows with what it has carried, so a slow one gets only a packet or two uncompressed. A speed is
 * forgotten after a while, and the link tried again. Zeroed is a new gauge.
 */
#ifndef WISP_CONSUMERD_SINK_NETWORK_GAUGE_H
#define WISP_CONSUMERD_SINK_NETWORK_GAUGE_H

#include <pthread.h>

#include "core/port.h"

struct link_gauge {
	pthread_mutex_t lock;
	u64 cap;   /* the user's limit, in bytes a second, or 0 */
	u64 speed; /* likewise, as measured */
	u64 measured_at;
	u64 carried;	/* since the speed was last unknown */
	u64 busy_until; /* were all packets sent plain, at a quarter of the speed */
};

/* Times are on CLOCK_MONOTONIC. */
void gauge_note_speed(struct link_gauge *gauge, u64 speed, u64 now);
void gauge_note_sent(struct link_gauge *gauge, u64 size);

/* Call it once for each packet, of @size bytes before compression. @unsent bytes are queued. */
bool gauge_allows_plain(struct link_gauge *gauge, u64 size, u64 unsent, u64 now);

#endif
