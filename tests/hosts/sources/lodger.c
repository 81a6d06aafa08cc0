// SPDX-License-Identifier: MIT
/*
 * Does what its arguments say, in order, and prints how many events it fired.
 *
 *   fire COUNT   lodger:step, numbered from 0
 *   become UID   drops its rights for good
 *   chroot DIR
 *   lock FLAGS   calls mlockall
 *   wait         prints its pid, and reads a line
 */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <wisp/probe.h>

WISP_EVENT(lodger, step, (u64, number));

static uint64_t fired;

static __attribute__((noinline)) void step(void)
{
	wisp_trace(lodger, step, fired);
	fired++;
}

static int obey(const char *verb, const char *object)
{
	if (!strcmp(verb, "become"))
		return setresuid(atoi(object), atoi(object), atoi(object));
	if (!strcmp(verb, "chroot"))
		return chroot(object);
	if (!strcmp(verb, "lock"))
		return mlockall(atoi(object));
	for (long left = atol(object); left; left--)
		step();
	return 0;
}

int main(int argc, char **argv)
{
	char line[16];

	for (char **word = argv + 1; *word; word++) {
		if (!strcmp(*word, "wait")) {
			printf("%d\n", getpid());
			if (fflush(stdout) || !fgets(line, sizeof(line), stdin))
				return 1;
		} else if (obey(word[0], word[1])) {
			return 1;
		} else {
			word++;
		}
	}
	printf("%llu\n", (unsigned long long)fired);
	return 0;
}
