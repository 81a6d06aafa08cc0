// SPDX-License-Identifier: MIT
#include "consumerd/sink/network/gauge.h"

#include "common/base/guard.h"
#include "common/base/units.h"
#include "core/ring.h"

#define SHARE 2
#define WINDOW_NS (100 * MILLISECOND) /* over which that share is taken */
#define HALF_LIFE_NS SECOND
#define TELLING_BYTES (192 * KIB) /* a little under the usual packet */
/* A wait this long may go unseen. It is always assumed, so few bytes never show a high speed. */
#define UNSEEN_NS (4 * MILLISECOND)

static void fade(struct link_gauge *gauge, u64 now)
{
	u64 halvings = (max(now, gauge->faded_at) - gauge->faded_at) / HALF_LIFE_NS;

	gauge->carried >>= min(halvings, 63);
	gauge->waited_ns >>= min(halvings, 63);
	if (halvings || !gauge->carried)
		gauge->faded_at = now;
}

void gauge_note_burst(struct link_gauge *gauge, u64 size, u64 waited_ns, u64 now)
{
	GUARD(&gauge->lock);

	gauge->tried = 0;
	if (size < TELLING_BYTES && waited_ns < UNSEEN_NS)
		return;
	fade(gauge, now);
	gauge->carried += size;
	gauge->waited_ns += waited_ns;
}

static bool speed_is_known(const struct link_gauge *gauge)
{
	return gauge->carried >= TELLING_BYTES || gauge->waited_ns >= WINDOW_NS / SHARE;
}

/* In bytes a nanosecond. */
static double speed_of(const struct link_gauge *gauge)
{
	double measured = (double)max(gauge->carried, 1) / (gauge->waited_ns + UNSEEN_NS);
	double cap = (double)gauge->cap / SECOND;

	return cap && (cap < measured || !speed_is_known(gauge)) ? cap : measured;
}

/* Returns whether it holds at most a window's worth. Its limit lets it recover from a flood. */
static bool fill_bucket(struct link_gauge *gauge, u64 size, u64 now)
{
	double leak = speed_of(gauge) / SHARE;
	u64 elapsed = max(now, gauge->leaked_at) - gauge->leaked_at;
	u64 leaked = leak * min(elapsed, 64 * SECOND), room = leak * WINDOW_NS;

	gauge->level -= min(gauge->level, leaked);
	gauge->level = min(gauge->level + size, max(2 * room, WISP_BATCH_MAX));
	gauge->leaked_at += elapsed;
	return gauge->level <= room;
}

/* A larger packet could hold a slow link for minutes, and tells enough when it is compressed. */
static bool take_for_trial(struct link_gauge *gauge, u64 size, u64 queued)
{
	if (max(queued, gauge->tried) >= TELLING_BYTES || size > WISP_BATCH_MAX)
		return false;
	gauge->tried += size;
	return true;
}

bool gauge_allows_plain(struct link_gauge *gauge, u64 size, u64 queued, u64 now)
{
	GUARD(&gauge->lock);
	bool has_room;

	fade(gauge, now);
	has_room = fill_bucket(gauge, size, now);
	if (!speed_is_known(gauge))
		return (has_room || !gauge->cap) && take_for_trial(gauge, size, queued);
	return has_room && queued <= speed_of(gauge) * WINDOW_NS;
}
