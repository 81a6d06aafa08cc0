// SPDX-License-Identifier: MIT
#include "collectord/reservation.h"

#define RESERVATIONS_MAX 4096 /* past it, the oldest is dropped */
#define RESERVATION_NS (30 * SECOND)

struct reservation {
	u64 number;
	u64 until;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map reservations; /* by path */
static u64 made;

static bool has_expired(void *value, void *now)
{
	const struct reservation *reservation = value;

	return *(u64 *)now >= reservation->until || made - reservation->number > RESERVATIONS_MAX;
}

bool reservation_take(const char *path)
{
	u64 now = now_ns(CLOCK_MONOTONIC);
	GUARD(&lock);

	map_remove_if(&reservations, has_expired, &now);
	if (map_look_string(&reservations, path) || file_exists(collector.top, path))
		return false;
	*map_get_string(&reservations, path, struct reservation) =
		(struct reservation){ made++, now + RESERVATION_NS };
	return true;
}

void reservation_end(const char *path)
{
	GUARD(&lock);
	struct reservation *found = map_look_string(&reservations, path);

	if (found)
		map_remove(&reservations, found);
}
