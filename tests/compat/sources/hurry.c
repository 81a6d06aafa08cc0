// SPDX-License-Identifier: MIT
/* Some examples sleep between thousands of events. Preloaded, this ends them after a hundred. */
#include <stdlib.h>
#include <unistd.h>

unsigned int sleep(unsigned int seconds)
{
	return 0;
}

int usleep(useconds_t microseconds)
{
	static int calls;

	if (++calls == 100)
		exit(0);
	return 0;
}
