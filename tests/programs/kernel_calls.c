// SPDX-License-Identifier: MIT
/* Makes system calls that a test knows of in advance. usage: kernel_calls MODE [NUMBER] */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include <wisp/probe.h>

#define THREADS 4
#define NO_SUCH_CALL 500

WISP_EVENT(calls, between, (u32, round));

static long number;

/* A copy of @text in a file's page that this process has mapped but never touched. */
static char *cold(const char *text)
{
	int file = memfd_create("path", 0);

	if (write(file, text, strlen(text) + 1) < 0)
		abort();
	return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0);
}

static void call_with_pointers(void)
{
	struct sockaddr_in four = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 six = { AF_INET6, htons(4242), 0, IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_un local = { AF_UNIX, "/no/such/socket" };
	char long_path[5000] = {};

	open("/warm/path", O_RDONLY);
	open(cold("/cold/path"), O_RDONLY);
	open(memset(long_path, 'x', sizeof(long_path) - 1), O_RDONLY);
	syscall(SYS_openat, AT_FDCWD, NULL, O_RDONLY);
	connect(-1, (struct sockaddr *)&four, sizeof(four));
	connect(-1, (struct sockaddr *)&six, sizeof(six));
	connect(-1, (struct sockaddr *)&local, sizeof(local));
	syscall(NO_SUCH_CALL, 1, 2, 3);
	execl(cold("/no/such"), "such", NULL);
	execl(cold("/bin/true"), "true", "two words", "", cold("cold"), NULL);
}

static void *ask_for_parent(void *unused)
{
	for (long i = 0; i < number; i++)
		getppid();
	return NULL;
}

static void ignore(int signal)
{
}

/* NUMBER calls from each thread, while a timer's interrupts land in the middle of their probes. */
static void flood(void)
{
	struct itimerval often = { { 0, 200 }, { 0, 200 } };
	pthread_t threads[THREADS];

	signal(SIGALRM, ignore);
	setitimer(ITIMER_REAL, &often, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, ask_for_parent, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void interleave(void)
{
	for (long round = 0; round < number; round++) {
		getppid();
		wisp_trace(calls, between, round);
		getpgrp();
	}
}

static void close_in_order(void)
{
	for (long i = 0; i < number; i++)
		close(1000 + i);
}

static void *nap(void *tid)
{
	*(volatile pid_t *)tid = gettid();
	syscall(SYS_pause);
	return NULL;
}

static int is_paused(pid_t tid)
{
	char path[64];
	FILE *file;
	int call = -1;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
	file = fopen(path, "r");
	if (file && fscanf(file, "%d", &call) >= 0)
		fclose(file);
	return call == SYS_pause;
}

/* NUMBER threads are inside pause() at once, and then leave it. */
static void crowd(void)
{
	pthread_t threads[number];

	signal(SIGALRM, ignore);
	for (long i = 0; i < number; i++) {
		volatile pid_t tid = 0;

		pthread_create(&threads[i], NULL, nap, (void *)&tid);
		while (!tid || !is_paused(tid))
			sched_yield();
	}
	for (long i = 0; i < number; i++) {
		pthread_kill(threads[i], SIGALRM);
		pthread_join(threads[i], NULL);
	}
}

int main(int count, char **arguments)
{
	number = count > 2 ? atol(arguments[2]) : 1;
	if (!strcmp(arguments[1], "pointers"))
		call_with_pointers();
	else if (!strcmp(arguments[1], "flood"))
		flood();
	else if (!strcmp(arguments[1], "interleave"))
		interleave();
	else if (!strcmp(arguments[1], "close"))
		close_in_order();
	else if (!strcmp(arguments[1], "crowd"))
		crowd();
	else
		ask_for_parent(NULL);
	return 0;
}
