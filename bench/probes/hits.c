// SPDX-License-Identifier: MIT
/* hits numbers|strings COUNT: fires one USDT probe, and prints the nanoseconds that each took. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <time.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int word_count, char **words)
{
	char file[] = "/srv/shop/lib/orders/checkout.py", function[] = "apply_discount";
	long count = word_count == 3 ? atol(words[2]) : 0;
	double start = now();

	if (count <= 0)
		return 2;
	if (!strcmp(words[1], "numbers"))
		for (long i = 0; i < count; i++)
			STAP_PROBE2(bench, numbers, i, count);
	else
		for (long i = 0; i < count; i++)
			STAP_PROBE3(bench, strings, &file[0], &function[0], i);
	printf("took %.1f\n", (now() - start) / count);
	return 0;
}
