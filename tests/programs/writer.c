// SPDX-License-Identifier: MIT
/*
 * Fires probes on command, and answers each line of standard input with its pid.
 *
 *   fire COUNT [THREADS]   test:count, numbered from where each thread number left off
 *   flood                  the same without end
 *   order ID QTY ITEM      shop:order
 *   levels                 one of each log:* event
 *   request MICROS         web:done
 *
 * With arguments, it does `fire` with those and ends.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <wisp/probe.h>

#define THREADS_MAX 64

WISP_EVENT(test, count, (u32, writer), (u64, number));
WISP_EVENT(shop, order, (u64, id), (u32, qty), (str, item));
WISP_EVENT(web, done, (u64, micros));
WISP_EVENT_LEVEL(WISP_ERR, log, error);
WISP_EVENT_LEVEL(WISP_INFO, log, info);
WISP_EVENT_LEVEL(WISP_DEBUG, log, debug);

static uint64_t next[THREADS_MAX], count;

static void *fire(void *opaque)
{
	uint32_t writer = (uintptr_t)opaque;
	uint64_t number = next[writer];

	for (uint64_t i = 0; i < count; i++, number++)
		wisp_trace(test, count, writer, number);
	next[writer] = number;
	return NULL;
}

static void fire_threads(uint64_t each, uintptr_t threads)
{
	pthread_t others[THREADS_MAX];

	count = each;
	for (uintptr_t i = 1; i < threads; i++)
		pthread_create(&others[i], NULL, fire, (void *)i);
	fire(NULL);
	for (uintptr_t i = 1; i < threads; i++)
		pthread_join(others[i], NULL);
}

static void answer(void)
{
	printf("%d\n", getpid());
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char line[256], item[128];

	if (argc > 1) {
		fire_threads(atol(argv[1]), argc > 2 ? atoi(argv[2]) : 1);
		return 0;
	}
	while (fgets(line, sizeof(line), stdin)) {
		unsigned long first, second = 1;

		if (sscanf(line, "fire %lu %lu", &first, &second) > 0) {
			fire_threads(first, second);
		} else if (sscanf(line, "order %lu %lu %127[^\n]", &first, &second, item) == 3) {
			wisp_trace(shop, order, first, second, item);
		} else if (sscanf(line, "request %lu", &first) == 1) {
			wisp_trace(web, done, first);
		} else if (!strcmp(line, "levels\n")) {
			wisp_trace(log, error);
			wisp_trace(log, info);
			wisp_trace(log, debug);
		} else if (!strcmp(line, "flood\n")) {
			fire_threads(1, 1);
			answer();
			fire_threads(-1, 1);
		}
		answer();
	}
	return 0;
}
