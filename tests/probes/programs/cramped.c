// SPDX-License-Identifier: MIT
/*
 * Makes its first instrumented call in an awkward place.
 *
 *   fork     in a child, whose parent has a thread in dl_iterate_phdr
 *   signal   on a signal stack; prints how much of it the call used
 */
#include <assert.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLAIN __attribute__((no_instrument_function))
#define PAINT 0x5a

void first_call(void);

#ifndef CALLER
__attribute__((noinline)) void first_call(void)
{
}
#endif

#ifndef CALLEE
static sem_t inside;
static char stack[1 << 16], *handler_frame;

static PLAIN int stay(struct dl_phdr_info *file, size_t size, void *unused)
{
	sem_post(&inside);
	return pause();
}

static PLAIN void *iterate(void *unused)
{
	dl_iterate_phdr(stay, NULL);
	return NULL;
}

static PLAIN void call_in_child(void)
{
	pthread_t thread;
	int status;

	assert(!sem_init(&inside, 0, 0) && !pthread_create(&thread, NULL, iterate, NULL));
	assert(!sem_wait(&inside));
	if (!fork()) {
		first_call();
		_exit(0);
	}
	assert(wait(&status) > 0 && !status);
}

static PLAIN void handle(int number)
{
	handler_frame = __builtin_frame_address(0);
	first_call();
}

static PLAIN void call_in_handler(void)
{
	struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK };
	char *deepest = memset(stack, PAINT, sizeof(stack));

	assert(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	assert(!sigaction(SIGUSR1, &action, NULL) && !raise(SIGUSR1));
	while (*deepest == PAINT)
		deepest++;
	printf("%td\n", handler_frame - deepest);
}

PLAIN int main(int count, char **words)
{
	if (!strcmp(words[1], "fork"))
		call_in_child();
	else
		call_in_handler();
	return 0;
}
#endif
