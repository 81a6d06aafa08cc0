// SPDX-License-Identifier: MIT
#include "consumerd/sink/network/gauge.h"

#include "common/base/guard.h"
#include "common/base/units.h"

#define SHARE 4
#define BURST_NS (100 * MILLISECOND)
#define SPEED_LASTS_NS (30 * SECOND)
#define TRIAL_QUEUE_MIN (16 * KIB) /* for metadata and opening packets */

void gauge_note_speed(struct link_gauge *gauge, u64 speed, u64 now)
{
	GUARD(&gauge->lock);

	gauge->speed = max(speed, 1);
	gauge->measured_at = now;
}

void gauge_note_sent(struct link_gauge *gauge, u64 size)
{
	GUARD(&gauge->lock);

	gauge->carried += size;
}

bool gauge_allows_plain(struct link_gauge *gauge, u64 size, u64 unsent, u64 now)
{
	GUARD(&gauge->lock);
	u64 speed;

	if (gauge->speed && now > gauge->measured_at + SPEED_LASTS_NS)
		gauge->speed = gauge->carried = 0;
	speed = min(gauge->speed ?: -1ULL, gauge->cap ?: -1ULL);
	/* A leaky bucket. Its limit lets it recover soon after a flood. */
	gauge->busy_until = min(max(gauge->busy_until, now) + size * SHARE * SECOND / speed,
				now + 2 * BURST_NS);
	if (gauge->busy_until > now + BURST_NS)
		return false;
	return unsent <= (gauge->speed ? speed / (SECOND / BURST_NS) :
					 TRIAL_QUEUE_MIN + gauge->carried / SHARE);
}
