// SPDX-License-Identifier: MIT
/*
 * ticker COUNT [fork|threads]: after a line of input, fires a guarded probe COUNT times in each
 * worker. Until then, each "?" prints the semaphore.
 */
#define _SDT_HAS_SEMAPHORES 1
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 8

volatile unsigned short ticker_tick_semaphore __attribute__((section(".probes")));
static int count;

static void *tick(void *unused)
{
	for (int i = 0; i < count; i++)
		if (ticker_tick_semaphore)
			STAP_PROBE2(ticker, tick, i, "a label that is long enough to count");
	return NULL;
}

int main(int word_count, char **words)
{
	const char *mode = word_count > 2 ? words[2] : "";
	int threads = strcmp(mode, "threads") ? 0 : THREADS;
	pthread_t workers[THREADS];

	count = atoi(words[1]);
	puts("ready");
	while (!fflush(stdout) && getchar() == '?')
		printf("%d\n", ticker_tick_semaphore);
	if (!strcmp(mode, "fork") && fork())
		wait(NULL);
	for (int i = 0; i < threads; i++)
		pthread_create(&workers[i], NULL, tick, NULL);
	tick(NULL);
	for (int i = 0; i < threads; i++)
		pthread_join(workers[i], NULL);
	return 0;
}
