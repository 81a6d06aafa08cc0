// SPDX-License-Identifier: MIT
/* Fires an event with the fields FIELDS among events that are in order. */
#include <wisp/probe.h>

WISP_EVENT(names, good, (u32, number));
WISP_EVENT(names, odd, FIELDS);

int main(void)
{
	for (int number = 0; number < 3; number++) {
		wisp_trace(names, odd, 0, 0, 0);
		wisp_trace(names, good, number);
	}
	return 0;
}
