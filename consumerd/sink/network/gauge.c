// SPDX-License-Identifier: MIT
#include "consumerd/sink/network/gauge.h"

#include "common/base/guard.h"
#include "common/base/units.h"
#include "core/ring.h"

#define SHARE 2
#define WINDOW_NS (100 * MILLISECOND)
#define BEHIND_MAX_NS (300 * MILLISECOND) /* longer than a collector takes to sync */
#define LONG_WAIT_NS (3 * MILLISECOND)
#define TRIAL_BYTES (2 * MIB)
#define TRIAL_GROWTH 4
#define LIFETIME_MIN SECOND
#define LIFETIME_MAX (64 * SECOND)

/* Nothing goes plain for the next WINDOW_NS. */
static void fill_bucket(struct link_gauge *gauge, u64 now)
{
	gauge->busy_until = now + 2 * WINDOW_NS;
}

static void note_speed(struct link_gauge *gauge, u64 speed, u64 now)
{
	if (!gauge->speed) {
		gauge->lifetime = now < gauge->expires + gauge->lifetime ?
					  min(2 * gauge->lifetime, LIFETIME_MAX) :
					  LIFETIME_MIN;
		fill_bucket(gauge, now);
	}
	gauge->speed = max(speed, 1);
	gauge->expires = now + gauge->lifetime;
}

void gauge_note_sent(struct link_gauge *gauge, u64 size, u64 waited_ns, u64 now)
{
	GUARD(&gauge->lock);

	if (now - waited_ns > gauge->window_began + WINDOW_NS) {
		gauge->window_began = now - waited_ns;
		gauge->window_bytes = gauge->window_waited = 0;
	}
	gauge->carried += size;
	gauge->carried_behind += size;
	if (!gauge->speed && waited_ns >= LONG_WAIT_NS && gauge->carried < TRIAL_BYTES)
		fill_bucket(gauge, now);
	gauge->window_bytes += size;
	gauge->window_waited += waited_ns;
	if (gauge->window_waited >= WINDOW_NS / SHARE)
		note_speed(gauge, (double)gauge->window_bytes * SECOND / gauge->window_waited, now);
}

/* Through a tunnel or a proxy, a slow link looks like a collector that is busy for good. */
static void watch_queue(struct link_gauge *gauge, u64 unsent, u64 now)
{
	if (unsent && gauge->behind_since) {
		if (now < gauge->behind_since + BEHIND_MAX_NS)
			return;
		note_speed(gauge,
			   (double)gauge->carried_behind * SECOND / (now - gauge->behind_since),
			   now);
	}
	gauge->behind_since = now;
	gauge->carried_behind = 0;
}

void gauge_note_caught_up(struct link_gauge *gauge)
{
	GUARD(&gauge->lock);

	gauge->behind_since = 0;
}

/* Unless the sender waits for the link, a queue is there only because it has had no CPU yet. */
static bool trial_allows_plain(const struct link_gauge *gauge, u64 unsent)
{
	if (READ_ONCE(gauge->sender_waits))
		return unsent <= gauge->carried / TRIAL_GROWTH;
	return unsent <= WISP_BATCH_MAX + gauge->carried * TRIAL_GROWTH;
}

bool gauge_allows_plain(struct link_gauge *gauge, u64 size, u64 unsent, u64 now)
{
	GUARD(&gauge->lock);
	u64 speed;

	watch_queue(gauge, unsent, now);
	if (gauge->speed && now > gauge->expires)
		gauge->speed = gauge->carried = 0;
	speed = min(gauge->speed ?: -1ULL, gauge->cap ?: -1ULL);
	/* A leaky bucket. Its limit lets it recover soon after a flood. */
	gauge->busy_until = min(max(gauge->busy_until, now) + size * SHARE * SECOND / speed,
				now + 2 * WINDOW_NS);
	if (gauge->busy_until > now + WINDOW_NS)
		return false;
	return speed == -1ULL ? trial_allows_plain(gauge, unsent) :
				unsent <= speed / (SECOND / WINDOW_NS);
}
