// SPDX-License-Identifier: MIT
/* Fires 10 probes, forks away, prints its pid, and fires 1,000 more at the end of its input. */
#include <stdio.h>
#include <unistd.h>

#include <wisp/probe.h>

WISP_EVENT(away, step, (u32, number));

int main(void)
{
	for (int i = 0; i < 10; i++)
		wisp_trace(away, step, i);
	if (daemon(1, 1))
		return 1;
	printf("%d\n", getpid());
	fflush(stdout);
	while (getchar() != EOF)
		;
	for (int i = 0; i < 1000; i++)
		wisp_trace(away, step, i);
	return 0;
}
