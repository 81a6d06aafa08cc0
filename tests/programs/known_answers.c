// SPDX-License-Identifier: MIT
/* Workloads for the reports. Each does a known amount, or prints what the kernel counted. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <wisp/probe.h>

#include "common/base/units.h"

#define BLOCK 4096
#define TRACED __attribute__((noinline, noclone))
#define must(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

WISP_EVENT(job, begin, (u32, id));
WISP_EVENT(job, end, (u32, id));

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char block[BLOCK] __aligned(BLOCK);
static void *volatile kept;
static volatile u64 sink;
static jmp_buf escape;

static TRACED void spin(u64 milliseconds)
{
	u64 end = now_ns(CLOCK_THREAD_CPUTIME_ID) + milliseconds * MILLISECOND;

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 100000; i++)
			sink++;
}

static TRACED void nap(u32 milliseconds)
{
	usleep(1000 * milliseconds);
	sink++;
}

static void print_file(const char *label, const char *path)
{
	int fd = open(path, O_RDONLY);
	char text[256];
	ssize_t size = read(fd, text, sizeof(text));

	must(size > 0);
	printf("%s %.*s", label, (int)size, text);
	close(fd);
}

static void *compete(void *name)
{
	prctl(PR_SET_NAME, name);
	spin(200);
	print_file(name, "/proc/thread-self/schedstat");
	return NULL;
}

/* Two threads want one CPU. */
static void rivals(const char *unused)
{
	pthread_t threads[2];
	cpu_set_t one = {};

	CPU_SET(sched_getcpu(), &one);
	must(!sched_setaffinity(0, sizeof(one), &one));
	pthread_create(&threads[0], NULL, compete, "left");
	pthread_create(&threads[1], NULL, compete, "right");
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static void *wait_for_mutex(void *unused)
{
	prctl(PR_SET_NAME, "waiter");
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	return NULL;
}

/* Once the waiter has come, which glibc marks with a 2, the mutex is held for 100 ms more. */
static TRACED void hog(const char *unused)
{
	pthread_t waiter;

	pthread_mutex_lock(&mutex);
	pthread_create(&waiter, NULL, wait_for_mutex, NULL);
	while (READ_ONCE(mutex.__data.__lock) != 2)
		nap(1);
	nap(100);
	pthread_mutex_unlock(&mutex);
	pthread_join(waiter, NULL);
	printf("%p\n", (void *)&mutex);
}

static void files(const char *path)
{
	for (int i = 0; i < 7; i++) {
		int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);

		must(write(fd, block, 100) == 100 && !fsync(fd) && !close(fd));
	}
	for (int i = 0; i < 3; i++)
		must(open("/no/such/file", O_RDONLY) < 0);
}

static void direct(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECT);

	for (int i = 0; i < 25; i++)
		must(pread(fd, block, BLOCK, 8 * BLOCK * i) == BLOCK);
}

/* Reads the file once from the disk, and twice from the cache. */
static void reread(const char *path)
{
	int fd = open(path, O_RDONLY);

	must(!fdatasync(fd) && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	for (int pass = 0; pass < 3; pass++)
		for (off_t at = 0; pread(fd, block, BLOCK, at) > 0;)
			at += BLOCK;
}

/* Three connections that live 50 ms, then one that is refused. */
static void connections(const char *unused)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *any = (struct sockaddr *)&address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	must(!bind(listener, any, size) && !listen(listener, 1) &&
	     !getsockname(listener, any, &size));
	for (int i = 0; i < 3; i++) {
		int client = socket(AF_INET, SOCK_STREAM, 0), server;

		must(!connect(client, any, size) && (server = accept(listener, NULL, NULL)) >= 0);
		nap(50);
		must(!close(client) && !read(server, block, 1) && !close(server));
	}
	must(!shutdown(listener, SHUT_RD) && connect(socket(AF_INET, SOCK_STREAM, 0), any, size));
	printf("%d\n", ntohs(address.sin_port));
}

/* Of 40 jobs, number 17 sleeps. */
static void jobs(const char *unused)
{
	for (u32 id = 0; id < 40; id++) {
		wisp_trace(job, begin, id);
		if (id == 17)
			nap(300);
		wisp_trace(job, end, id);
	}
}

static TRACED void leak(void)
{
	kept = malloc(1000);
}

static TRACED void churn(void)
{
	kept = malloc(5000);
	free(kept);
	kept = mmap(NULL, 16 * BLOCK, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(!munmap(kept, 16 * BLOCK));
}

static void allocations(const char *unused)
{
	for (int i = 0; i < 30; i++) {
		leak();
		churn();
	}
}

static TRACED void heavy(void)
{
	spin(600);
	sink++;
}

static TRACED void light(void)
{
	spin(200);
	sink++;
}

static void profile(const char *unused)
{
	heavy();
	light();
}

static TRACED u32 fibonacci(u32 n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static TRACED void jump(void)
{
	longjmp(escape, 1);
}

static TRACED void land(void)
{
	if (!setjmp(escape))
		jump();
}

static void calls(const char *unused)
{
	sink = fibonacci(9);
	land();
	nap(30);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(const char *path);
	} workloads[] = {
		{ "rivals", rivals },	{ "hog", hog },
		{ "files", files },	{ "direct", direct },
		{ "reread", reread },	{ "connections", connections },
		{ "jobs", jobs },	{ "allocations", allocations },
		{ "profile", profile }, { "calls", calls },
	};

	for (size_t i = 0; count > 1 && i < ARRAY_SIZE(workloads); i++) {
		if (!strcmp(arguments[1], workloads[i].name)) {
			workloads[i].run(arguments[2]);
			return 0;
		}
	}
	return 2;
}
