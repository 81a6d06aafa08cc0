// SPDX-License-Identifier: MIT
/* Three hits each of a compiled probe and of one that is made at run time, with sleeps between. */
#include <stdlib.h>
#include <unistd.h>

#include <wisp/dynamic.h>
#include <wisp/probe.h>

WISP_EVENT(job, compiled, (u64, id));

int main(void)
{
	struct wisp_probe *probe;

	if (wisp_probe_define("job:dynamic", "u64 id", WISP_INFO, &probe))
		return 1;
	for (int i = 0; i < 3; i++) {
		void *volatile block = malloc(12345);

		wisp_trace(job, compiled, i);
		wisp_probe_fire(probe, (union wisp_argument[]){ { .integer = i } });
		usleep(1000);
		free(block);
	}
	return 0;
}
