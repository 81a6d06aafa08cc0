// SPDX-License-Identifier: MIT
/* Compiled twice: one file asks whether an event is enabled, and the other fires it. */
#include <lttng/tracepoint.h>

TRACEPOINT_EVENT(apart, step, TP_ARGS(int, number), TP_FIELDS(ctf_integer(int, number, number)))

void fire(int number);

#ifdef FIRING
void fire(int number)
{
	do_tracepoint(apart, step, number);
}
#else
int main(void)
{
	for (int number = 0; number < 3; number++)
		if (tracepoint_enabled(apart, step))
			fire(number);
	return 0;
}
#endif
