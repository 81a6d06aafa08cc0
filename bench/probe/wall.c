// SPDX-License-Identifier: MIT
/* Fires events that carry the wall clock's own reading. */
#include <time.h>

#include <wisp/probe.h>

WISP_EVENT(bench, hit, (u64, wall));

int main(void)
{
	for (int i = 0; i < 100; i++) {
		struct timespec now;

		clock_gettime(CLOCK_REALTIME, &now);
		wisp_trace(bench, hit, now.tv_sec * 1000000000ULL + now.tv_nsec);
	}
	return 0;
}
