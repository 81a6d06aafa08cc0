// SPDX-License-Identifier: MIT
/* The same 60 events under either tracer. */
#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"
#define FIRE(...) lttng_ust_tracepoint(both, event, __VA_ARGS__)
#else
#include <wisp/probe.h>
WISP_EVENT(both, event, (u32, id), (s64, n), (u8, small), (f64, real), (str, word),
	   (sequence(s32), list));
#define FIRE(...) wisp_trace(both, event, __VA_ARGS__)
#endif

int main(void)
{
	static const char *const words[] = {
		"tea", "teapot", "", "coffee", "a*b", "steam", "te\"a"
	};

	for (int id = 0; id < 60; id++) {
		int32_t list[] = { id % 4, -id, 7 };

		FIRE(id, id * 7 % 23 - 11, id * 37 % 256, id / 4.0 - 3, words[id % 7], list,
		     2 + id % 2);
	}
	return 0;
}
