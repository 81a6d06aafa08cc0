// SPDX-License-Identifier: MIT
/* One planted cause for each report, all at once, each in a thread that is named for it. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wisp/probe.h>

#include "common/base/units.h"

#define BLOCK 4096
#define ROUNDS 20
#define TRACED __attribute__((noinline, noclone))
#define must(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

WISP_EVENT(job, begin, (u32, id));
WISP_EVENT(job, end, (u32, id));

static pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;
static char block[BLOCK] __aligned(BLOCK);
static const char *path;
static void *volatile kept;
static volatile u64 sink;
static int channel[2];

/* Once another has come, which glibc marks with a 2. */
static TRACED void slow_holder(void)
{
	pthread_mutex_lock(&big_lock);
	must(write(channel[1], "", 1) == 1);
	while (READ_ONCE(big_lock.__data.__lock) != 2)
		usleep(100);
	usleep(5000);
	pthread_mutex_unlock(&big_lock);
	sink++;
}

static TRACED void quick_holder(void)
{
	pthread_mutex_lock(&big_lock);
	pthread_mutex_unlock(&big_lock);
	sink++;
}

static u32 rounds_waited;

static void hog(void)
{
	for (u32 i = 0; i < ROUNDS; i++) {
		slow_holder();
		quick_holder();
		while (READ_ONCE(rounds_waited) == i)
			usleep(100);
	}
}

static void victim(void)
{
	for (u32 i = 0; i < ROUNDS; i++) {
		must(read(channel[0], &(char){ 0 }, 1) == 1);
		quick_holder();
		WRITE_ONCE(rounds_waited, i + 1);
	}
}

static void napper(void)
{
	for (u32 id = 0; id < ROUNDS; id++) {
		wisp_trace(job, begin, id);
		usleep(id == 7 ? 200000 : 1000);
		wisp_trace(job, end, id);
	}
}

static TRACED void burner(void)
{
	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < 150 * MILLISECOND)
		for (int i = 0; i < 100000; i++)
			sink++;
}

static void syncer(void)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);

	for (int i = 0; i < ROUNDS; i++)
		must(write(fd, block, BLOCK) == BLOCK && !fdatasync(fd));
	must(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	for (int i = 0; i < 2 * ROUNDS; i++)
		must(pread(fd, block, BLOCK, i % ROUNDS * BLOCK) == BLOCK);
	must(!close(fd) && open("/no/such/file", O_RDONLY) < 0);
}

static TRACED void leaker(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		kept = malloc(100000);
		kept = malloc(777);
		free(kept);
	}
}

static void caller(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *any = (struct sockaddr *)&address;
	int deaf = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	must(!bind(deaf, any, size) && !getsockname(deaf, any, &size));
	must(connect(socket(AF_INET, SOCK_STREAM, 0), any, size));
}

static struct culprit {
	const char *name;
	void (*run)(void);
	pthread_t thread;
} culprits[] = { { "hog", hog },       { "victim", victim }, { "napper", napper },
		 { "burner", burner }, { "syncer", syncer }, { "leaker", leaker },
		 { "caller", caller } };

static void *run(void *argument)
{
	const struct culprit *culprit = argument;

	prctl(PR_SET_NAME, culprit->name);
	culprit->run();
	return NULL;
}

/* The argument is a file to make, on a real disk. */
int main(int count, char **arguments)
{
	path = arguments[1];
	must(count == 2 && !pipe(channel));
	if (!fork())
		_exit(execl("/bin/true", "true", "it's \xff", NULL));
	must(wait(NULL) > 0);
	for (size_t i = 0; i < ARRAY_SIZE(culprits); i++)
		must(!pthread_create(&culprits[i].thread, NULL, run, &culprits[i]));
	for (size_t i = 0; i < ARRAY_SIZE(culprits); i++)
		pthread_join(culprits[i].thread, NULL);
	return 0;
}
