// SPDX-License-Identifier: MIT
/*
 * usage: fault NAME KIND [ARGUMENT]...
 * Takes the name, causes one kind of trouble, prints "ready" and keeps at it until it is killed.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/port.h"

#define BLOCK 4096
#define PORT 7100

static char block[BLOCK] __aligned(BLOCK);

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void start_threads(int count, void *(*work)(void *), void *argument)
{
	pthread_t thread;

	while (count--)
		must(-pthread_create(&thread, NULL, work, argument), "pthread_create");
}

static __noinline void *burn_cycles(void *unused)
{
	prctl(PR_SET_NAME, "burner");
	for (;;)
		barrier();
	return NULL;
}

/* spin THREADS; with none, the first thread spins. */
static void spin(char **arguments)
{
	int threads = atoi(arguments[0]);

	start_threads(threads, burn_cycles, NULL);
	ready();
	while (!threads)
		barrier();
}

/* touch MIB: writes to that much memory, round and round. */
static void touch(char **arguments)
{
	size_t size = atol(arguments[0]) << 20;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	must((long)memory, "mmap");
	for (int round = 1;; round++) {
		for (size_t at = 0; at < size; at += BLOCK)
			WRITE_ONCE(memory[at], round);
		if (round == 1)
			ready();
	}
}

static void *write_directly(void *path)
{
	int fd = must(open(path, O_WRONLY | O_DIRECT), path);

	for (long turn = gettid() * 101L;; turn += 37)
		must(pwrite(fd, block, BLOCK, turn % 1000 * BLOCK), "pwrite");
	return NULL;
}

/* hammer DEVICE THREADS */
static void hammer(char **arguments)
{
	start_threads(atoi(arguments[1]), write_directly, arguments[0]);
	ready();
}

/* fill FILE: grows it until 3% of the file system is left, then keeps rewriting its start. */
static void fill(char **arguments)
{
	int fd = must(open(arguments[0], O_WRONLY | O_CREAT, 0644), arguments[0]);
	struct statvfs space;

	must(fstatvfs(fd, &space), "fstatvfs");
	must(-posix_fallocate(fd, 0, (space.f_bavail - space.f_blocks * 3 / 100) * space.f_frsize),
	     "fallocate");
	ready();
	for (;; usleep(50000))
		must(pwrite(fd, block, BLOCK, 0), "pwrite");
}

/* leak LIMIT: opens files up to that limit, and goes on trying. */
static void leak(char **arguments)
{
	struct rlimit limit = { atoi(arguments[0]), atoi(arguments[0]) };

	must(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
	while (open("/dev/null", O_RDONLY) >= 0)
		;
	ready();
	for (;; usleep(50000))
		open("/dev/null", O_RDONLY);
}

static struct sockaddr_in loopback(void)
{
	return (struct sockaddr_in){ AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) } };
}

static int listen_on_loopback(int backlog)
{
	struct sockaddr_in address = loopback();
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	must(bind(fd, (void *)&address, sizeof(address)), "bind");
	must(listen(fd, backlog), "listen");
	return fd;
}

static int connect_to_loopback(int flags)
{
	struct sockaddr_in address = loopback();
	int fd = socket(AF_INET, SOCK_STREAM | flags, 0);

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (connect(fd, (void *)&address, sizeof(address)) && errno != EINPROGRESS)
		err(1, "connect");
	return fd;
}

static void *drain(void *fd)
{
	char received[BLOCK];

	while (read((long)fd, received, BLOCK) > 0)
		;
	return NULL;
}

/* stream: sends itself a trickle over a few connections. */
static void stream(char **arguments)
{
	int listener = listen_on_loopback(1), senders[4];

	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		senders[i] = connect_to_loopback(0);
		start_threads(1, drain, (void *)must(accept(listener, NULL, NULL), "accept"));
	}
	ready();
	for (size_t turn = 0;; turn++, usleep(10000))
		send(senders[turn % ARRAY_SIZE(senders)], block, 100, MSG_DONTWAIT);
}

/* ignore: listens, never accepts, and keeps connecting. */
static void ignore(char **arguments)
{
	listen_on_loopback(1);
	for (int i = 0; i < 2; i++)
		connect_to_loopback(0);
	ready();
	for (;; usleep(20000))
		close(connect_to_loopback(SOCK_NONBLOCK));
}

/* crowd COUNT MILLISECONDS: that many children, each waking that often, or for 0 never. */
static void crowd(char **arguments)
{
	for (int i = atoi(arguments[0]); i > 0; i--) {
		if (must(fork(), "fork"))
			continue;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (atoi(arguments[1]))
			usleep(1000 * atoi(arguments[1]));
		return;
	}
	ready();
}

/* churn: children and threads that end at once. */
static void churn(char **arguments)
{
	signal(SIGCHLD, SIG_IGN);
	ready();
	for (;; usleep(2000)) {
		if (fork())
			continue;
		start_threads(2, drain, (void *)-1L);
		usleep(3000);
		_exit(0);
	}
}

static const struct {
	const char *name;
	void (*cause)(char **arguments);
} kinds[] = {
	{ "spin", spin },     { "touch", touch }, { "hammer", hammer },
	{ "fill", fill },     { "leak", leak },	  { "stream", stream },
	{ "ignore", ignore }, { "crowd", crowd }, { "churn", churn },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 2 && i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(argv[2], kinds[i].name))
			continue;
		prctl(PR_SET_NAME, argv[1]);
		kinds[i].cause(argv + 3);
		for (;;)
			pause();
	}
	errx(2, "usage: fault NAME KIND [ARGUMENT]...");
}
