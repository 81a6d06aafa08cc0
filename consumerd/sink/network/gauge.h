/* SPDX-License-Identifier: MIT */
/*
 * Decides whether a link can take packets uncompressed. It can while they would use at most
 * half of it, which leaves the rest to the traced programs' own traffic.
 *
 * A link shows its speed only by making the sender wait, and for half of a window: congestion
 * control makes even the fastest pause at times. Until then it is on trial, and gets plain packets
 * for a queue that grows with what it has carried; early on, one long wait puts that off. A speed
 * is forgotten after a second, and each trial that fails doubles that time.
 */
#ifndef WISP_CONSUMERD_SINK_NETWORK_GAUGE_H
#define WISP_CONSUMERD_SINK_NETWORK_GAUGE_H

#include <pthread.h>

#include "core/port.h"

/* Zeroed is a new one. Times are on CLOCK_MONOTONIC. */
struct link_gauge {
	pthread_mutex_t lock;
	u64 cap;   /* the user's limit, in bytes a second, or 0; it never changes */
	u64 speed; /* in bytes a second, as measured, or 0 */
	u64 expires;
	u64 lifetime;

	u64 window_began;
	u64 window_bytes;
	u64 window_waited;

	u64 behind_since; /* the queue has not been empty since then, or 0 */
	u64 carried_behind;

	bool sender_waits; /* now; it is set without the lock */
	u64 carried;	   /* since the trial began */
	u64 busy_until;	   /* were all packets sent plain, at half the speed */
};

/* Sending @size bytes has just ended, and had to wait so long for the network. */
void gauge_note_sent(struct link_gauge *gauge, u64 size, u64 waited_ns, u64 now);

/* Nothing is left to send. */
void gauge_note_caught_up(struct link_gauge *gauge);

/* Call it once for each packet, of @size bytes before compression. @unsent bytes are queued. */
bool gauge_allows_plain(struct link_gauge *gauge, u64 size, u64 unsent, u64 now);

#endif
