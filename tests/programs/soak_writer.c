// SPDX-License-Identifier: MIT
/*
 * soak_writer ID FILE: for each line "BURSTS FUSE", fires that many bursts of numbered events and
 * answers. With a fuse, it is killed that many nanoseconds into one more. FILE counts the
 * events begun and the events done, so that even a dead writer can be held to account.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <wisp/probe.h>

#define BURST 100
#define PAUSE_US 10000

WISP_EVENT(soak, plain, (u32, writer), (u64, number));
WISP_EVENT(soak, worded, (u32, writer), (u64, number), (str, word));

static volatile struct {
	uint64_t begun, done;
} * tally;

static void fire(uint32_t writer)
{
	static const char sentence[] = "the quick brown fox jumps over the lazy dog";
	uint64_t number = tally->begun++;

	if (number % 3)
		wisp_trace(soak, plain, writer, number);
	else
		wisp_trace(soak, worded, writer, number, sentence + number % sizeof(sentence));
	tally->done++;
}

static void light(long fuse)
{
	struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &death, &timer) ||
	    timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = fuse }, NULL))
		abort();
}

int main(int argc, char **argv)
{
	uint32_t writer = atoi(argv[1]);
	long bursts, fuse;

	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED,
		     open(argv[2], O_RDWR), 0);
	while (scanf("%ld %ld", &bursts, &fuse) == 2) {
		for (; bursts; bursts--, usleep(PAUSE_US))
			for (int i = 0; i < BURST; i++)
				fire(writer);
		if (fuse)
			light(fuse);
		while (fuse)
			fire(writer);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
