// SPDX-License-Identifier: MIT
/*
 * Fires numbered events, and tells when. For each line "COUNT BYTES" of standard input it fires so
 * many, with a text of that length, and answers with CLOCK_MONOTONIC before each and after the
 * last.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <wisp/probe.h>

WISP_EVENT(test, sized, (u64, number), (str, text));

static void tell_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	printf("%lld ", now.tv_sec * 1000000000LL + now.tv_nsec);
}

int main(void)
{
	static char text[1 << 16];
	unsigned long count, bytes;
	uint64_t number = 0;

	while (scanf("%lu %lu", &count, &bytes) == 2 && bytes < sizeof(text)) {
		memset(text, 'x', bytes);
		text[bytes] = '\0';
		for (; count--; number++) {
			tell_time();
			wisp_trace(test, sized, number, text);
		}
		tell_time();
		printf("\n");
		fflush(stdout);
	}
	return 0;
}
