/* SPDX-License-Identifier: MIT */
/*
 * Decides whether a link can take packets uncompressed. It can while they would use at most
 * half of it, which leaves the rest to the traced programs' own traffic.
 *
 * The link's speed is measured from bursts. A burst lasts from when the sender has something to
 * send until the other side has it all. Small ones pass through any link's buffers at once, and
 * tell nothing. So while the speed is unknown, about one packet at a time goes plain, to find it
 * out. What has been learned fades, and a link that seemed slow is thus tried again.
 */
#ifndef WISP_CONSUMERD_SINK_NETWORK_GAUGE_H
#define WISP_CONSUMERD_SINK_NETWORK_GAUGE_H

#include <pthread.h>

#include "core/port.h"

/* Zeroed is a new one. Times are on CLOCK_MONOTONIC. */
struct link_gauge {
	pthread_mutex_t lock;
	u64 cap; /* the user's limit, in bytes a second, or 0; it never changes */

	u64 carried; /* by the bursts that tell something */
	u64 waited_ns;
	u64 faded_at;
	u64 tried; /* plain bytes since the last burst, which may not be in the queue yet */

	u64 level; /* of a bucket that gets every packet, and leaks at half the speed */
	u64 leaked_at;
};

/* A burst of @size bytes has just ended, and has had to wait so long for the network. */
void gauge_note_burst(struct link_gauge *gauge, u64 size, u64 waited_ns, u64 now);

/*
 * Call it once for each packet, of @size bytes before compression. @queued bytes are ahead of it,
 * counted from the start of the current burst.
 */
bool gauge_allows_plain(struct link_gauge *gauge, u64 size, u64 queued, u64 now);

#endif
