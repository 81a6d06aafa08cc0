// SPDX-License-Identifier: MIT
/* Each argument is 64 bits, which go into an event as signed and unsigned. */
#include <stdlib.h>

#include <wisp/probe.h>

WISP_EVENT(both, event, (u32, id), (u64, u), (s64, s), (sequence(u64), list));

int main(int count, char **arguments)
{
	for (int i = 1; i < count; i++) {
		uint64_t bits = strtoull(arguments[i], NULL, 0);

		wisp_trace(both, event, i - 1, bits, (int64_t)bits, &bits, 1);
	}
	return 0;
}
