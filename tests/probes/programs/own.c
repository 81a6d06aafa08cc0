// SPDX-License-Identifier: MIT
/* wisp's own probes, with a field of each shape. */
#include <string.h>
#include <wisp/probe.h>

#include "gate.h"

WISP_EVENT(own, all, (s8, small), (x64, wide), (f64, real), (str, name), (str, none),
	   (array(u16, 3), three), (sequence(s32), some), (text, part),
	   (enum(u8, (idle, 0), (busy, 1)), state));
WISP_EVENT(own, large, (str, name), (bytes, blob));
WISP_EVENT_LEVEL(WISP_ERR, own, step, (u32, number));

static __attribute__((noinline)) void climb(int steps)
{
	for (int i = 0; i < steps; i++)
		wisp_trace(own, step, i);
}

int main(int count, char **words)
{
	static char large[10000];

	gate();
	memset(large, 'x', sizeof(large) - 1);
	wisp_trace(own, all, -3, 0xfeedULL << 40, 2.5, "tea", NULL, ((uint16_t[]){ 1, 2, 3 }),
		   ((int32_t[]){ -1, 7 }), 2, "partly", 4, 1);
	wisp_trace(own, large, large, large, sizeof(large));
	climb(99 + count);
	return 0;
}
