// SPDX-License-Identifier: MIT
/* orders COUNT [ANYTHING]: two threads fire COUNT probes each, with a system call after each if
 * asked. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <wisp/probe.h>

WISP_EVENT(shop, order, (u64, id), (u32, quantity));

static void *take_orders(void *given)
{
	char **arguments = given;

	for (long id = atol(arguments[1]); id > 0; id--) {
		wisp_trace(shop, order, id, id % 100);
		if (arguments[2])
			getppid();
	}
	return NULL;
}

int main(int count, char **arguments)
{
	pthread_t other;

	if (count < 2 || pthread_create(&other, NULL, take_orders, arguments))
		return 2;
	take_orders(arguments);
	return pthread_join(other, NULL);
}
