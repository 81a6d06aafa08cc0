// SPDX-License-Identifier: MIT
/*
 * For each number on standard input: emits that many events, numbered on from the last, and then
 * prints the total. The noise keeps them from compressing to nothing.
 */
#include <stdio.h>
#include <wisp/probe.h>

WISP_EVENT(load, item, (u64, number), (u32, noise), (str, word));

int main(void)
{
	static const char *const words[] = { "tea", "milk", "coffee", "tea" };
	unsigned long long total = 0, count, noise = 1;

	while (scanf("%llu", &count) == 1) {
		for (; count; count--, total++) {
			noise = noise * 6364136223846793005ULL + 1442695040888963407ULL;
			wisp_trace(load, item, total, noise >> 32, words[noise >> 62]);
		}
		printf("%llu\n", total);
		fflush(stdout);
	}
	return 0;
}
