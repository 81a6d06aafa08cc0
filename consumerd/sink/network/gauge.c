// SPDX-License-Identifier: MIT
#include "consumerd/sink/network/gauge.h"

#include "common/base/guard.h"
#include "common/base/units.h"

#define SHARE 2
#define TRIAL_GROWTH 4
#define WINDOW_NS (100 * MILLISECOND)
#define LIFETIME_MIN SECOND
#define LIFETIME_MAX (64 * SECOND)

static void note_speed(struct link_gauge *gauge, u64 speed, u64 now)
{
	if (!gauge->speed)
		gauge->lifetime = now < gauge->expires + gauge->lifetime ?
					  min(2 * gauge->lifetime, LIFETIME_MAX) :
					  LIFETIME_MIN;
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
	gauge->window_bytes += size;
	gauge->window_waited += waited_ns;
	if (gauge->window_waited >= WINDOW_NS / SHARE)
		note_speed(gauge, (double)gauge->window_bytes * SECOND / gauge->window_waited, now);
}

bool gauge_allows_plain(struct link_gauge *gauge, u64 size, u64 unsent, u64 now)
{
	GUARD(&gauge->lock);
	u64 speed;

	if (gauge->speed && now > gauge->expires)
		gauge->speed = gauge->carried = 0;
	speed = min(gauge->speed ?: -1ULL, gauge->cap ?: -1ULL);
	/* A leaky bucket. Its limit lets it recover soon after a flood. */
	gauge->busy_until = min(max(gauge->busy_until, now) + size * SHARE * SECOND / speed,
				now + 2 * WINDOW_NS);
	if (gauge->busy_until > now + WINDOW_NS)
		return false;
	if (gauge->speed || gauge->cap)
		return unsent <= speed / (SECOND / WINDOW_NS);
	return !READ_ONCE(gauge->sender_waits) || unsent <= gauge->carried / TRIAL_GROWTH;
}
