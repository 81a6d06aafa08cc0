// SPDX-License-Identifier: MIT
#include "collectord/reservation.h"

#include <unistd.h>

#include "core/hash.h"

#define RESERVATIONS_MAX 4096 /* past it, the oldest makes way */
#define RESERVATION_NS (30 * SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct reservation {
	u64 hash; /* a collision only adds a date to a name */
	u64 until;
} reservations[RESERVATIONS_MAX];
static u64 made;

static struct reservation *find(u64 hash, u64 now)
{
	for (u64 i = 0; i < min(made, RESERVATIONS_MAX); i++)
		if (reservations[i].hash == hash && now < reservations[i].until)
			return &reservations[i];
	return NULL;
}

bool reservation_take(const char *path)
{
	u64 hash = wisp_hash(path, strlen(path)), now = now_ns(CLOCK_MONOTONIC);
	GUARD(&lock);

	if (find(hash, now) || !faccessat(collector.top, path, F_OK, 0))
		return false;
	reservations[made++ % RESERVATIONS_MAX] =
		(struct reservation){ hash, now + RESERVATION_NS };
	return true;
}

void reservation_end(const char *path)
{
	GUARD(&lock);
	struct reservation *found = find(wisp_hash(path, strlen(path)), now_ns(CLOCK_MONOTONIC));

	if (found)
		found->until = 0;
}
