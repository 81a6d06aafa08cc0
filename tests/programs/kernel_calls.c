// SPDX-License-Identifier: MIT
/* Makes system calls that a test knows of in advance. usage: kernel_calls MODE [NUMBER] */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wisp/probe.h>

#define THREADS 4
#define NO_SUCH_CALL 500
#ifndef SYS_pause
#define SYS_pause SYS_ppoll /* of nothing */
#endif

WISP_EVENT(calls, between, (u32, round));
WISP_EVENT(calls, mark, (str, text));

static long number;

/* A copy in a file's page that this process has mapped but never touched. */
static void *cold_copy(const void *bytes, size_t size)
{
	int file = memfd_create("path", 0);

	if (write(file, bytes, size) < 0)
		abort();
	return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0);
}

static char *cold(const char *text)
{
	return cold_copy(text, strlen(text) + 1);
}

static void call_with_structures(void)
{
	struct open_how how = { O_WRONLY | O_CREAT, 0640, RESOLVE_NO_SYMLINKS };
	__u64 clone_arguments[8] = { CLONE_THREAD }; /* which is refused on its own */
	struct timespec nap = { 0, 1234 }, past = { 1, 2 };
	char path[] = "/no/such/file";

	syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	syscall(SYS_openat2, AT_FDCWD, path, cold_copy(&how, sizeof(how)), sizeof(how));
	syscall(SYS_openat2, AT_FDCWD, path, NULL, sizeof(how));
	syscall(SYS_clone3, clone_arguments, sizeof(clone_arguments));
	syscall(SYS_nanosleep, cold_copy(&nap, sizeof(nap)), NULL);
	syscall(SYS_clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, &past, NULL);
}

static void *exec_at(void *path)
{
	char *list[] = { "name", cold("cold"), NULL };

	dup2(open(".", O_PATH), 9);
	syscall(SYS_execveat, 9, cold("no-such"), (char *[]){ path, NULL }, NULL, 0);
	syscall(SYS_execveat, 9, cold(path), list, NULL, AT_SYMLINK_NOFOLLOW);
	abort();
}

/* From a second thread, which takes the first one's id on the way. */
static void exec_coldly(char *path)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_at, path);
	pthread_join(thread, NULL);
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

/* As if the kernel's memory at NUMBER were a path, a list of arguments and a socket's address. */
static void point_into_kernel(void)
{
	open((char *)number, O_RDONLY);
	execv("/no/such", (char **)number);
	connect(-1, (struct sockaddr *)number, sizeof(struct sockaddr_un));
}

/* Talks to itself over loopback, and prints the ports of the listener and of its client. */
static void meet_peers(void)
{
	struct sockaddr_in own = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } }, peer;
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	int other = socket(AF_INET, SOCK_STREAM, 0), datagrams = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof(own);
	char byte = 0;

	if (bind(listener, (struct sockaddr *)&own, size) || listen(listener, 2) ||
	    getsockname(listener, (struct sockaddr *)&own, &size) ||
	    bind(datagrams, (struct sockaddr *)&own, size) ||
	    connect(client, (struct sockaddr *)&own, size) ||
	    connect(other, (struct sockaddr *)&own, size))
		abort();
	accept4(listener, (struct sockaddr *)&peer, &size, 0);
	printf("%d %d\n", ntohs(own.sin_port), ntohs(peer.sin_port));
	accept(-1, (struct sockaddr *)&peer, &size);
	accept(listener, NULL, NULL);
	getpeername(client, (struct sockaddr *)&peer, &size);
	sendto(datagrams, &byte, 1, 0, (struct sockaddr *)&own, size);
	peer = (struct sockaddr_in){};
	recvfrom(datagrams, &byte, 1, 0, (struct sockaddr *)&peer, &size);
}

/* NUMBER times a system call and a probe, each with a text that names the CPU. */
static void mark_cpu(void)
{
	for (long i = 0; i < number; i++) {
		char text[32];

		snprintf(text, sizeof(text), "on-cpu-%d", sched_getcpu());
		syscall(SYS_fremovexattr, -1, text);
		wisp_trace(calls, mark, text);
	}
}

static void read_interrupts(char *to, size_t size)
{
	FILE *file = fopen("/proc/interrupts", "r");

	to[fread(to, 1, size - 1, file)] = 0;
	fclose(file);
}

/* Prints /proc/interrupts as it was right before and right after the marks. */
static void mark_and_count_interrupts(void)
{
	static char before[1 << 16], after[1 << 16];

	wisp_trace(calls, between, 0); /* maps the rings */
	read_interrupts(before, sizeof(before));
	mark_cpu();
	read_interrupts(after, sizeof(after));
	printf("%s%s", before, after);
}

static __attribute__((noinline)) void *ask_for_parent(void *unused)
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
	syscall(SYS_pause, NULL, 0, NULL, NULL);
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

static void *nap_often(void *gate)
{
	if (gate && read(STDIN_FILENO, &(char){ 0 }, 1) < 0)
		abort();
	for (long i = 0; i < number; i++)
		usleep(1000);
	dprintf(STDOUT_FILENO, "%d\n", gettid());
	return NULL;
}

/* A second thread waits for input, and then a third starts. Each sleeps NUMBER times. */
static void take_naps(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, nap_often, "gated");
	pthread_join(thread, NULL);
	pthread_create(&thread, NULL, nap_often, NULL);
	pthread_join(thread, NULL);
}

/* The kernel adds a thread to the process, to poll the ring. */
static void start_io_thread(void)
{
	if (syscall(SYS_io_uring_setup, 4,
		    &(struct io_uring_params){ .flags = IORING_SETUP_SQPOLL }) < 0)
		abort();
}

static void run_without_bpf(char **command)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_bpf, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(steps) / sizeof(*steps), steps };

	if (!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program))
		execvp(*command, command);
	abort();
}

static void move_to(const char *cgroup)
{
	int folder = open(cgroup, O_PATH), list = openat(folder, "cgroup.procs", O_WRONLY);

	if (write(list, "0", 1) != 1)
		exit(1);
}

static pthread_barrier_t stage;

static void *ask_at_each_stage(void *unused)
{
	for (;;) {
		pthread_barrier_wait(&stage);
		ask_for_parent(NULL);
		pthread_barrier_wait(&stage);
	}
	return NULL;
}

/* Threads that are already there ask once in each cgroup, as does a child that is born into it. */
static void tour_cgroups(char **cgroups)
{
	pthread_barrier_init(&stage, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, ask_at_each_stage, NULL);
	for (; *cgroups; cgroups++) {
		struct clone_args birth = { CLONE_INTO_CGROUP, .exit_signal = SIGCHLD,
					    .cgroup = open(*cgroups, O_RDONLY) };

		if (!syscall(SYS_clone3, &birth, sizeof(birth)))
			_exit(!!ask_for_parent(NULL));
		wait(NULL);
		move_to(*cgroups);
		pthread_barrier_wait(&stage);
		pthread_barrier_wait(&stage);
	}
}

int main(int count, char **arguments)
{
	number = count > 2 ? strtoul(arguments[2], NULL, 0) : 1;
	if (!strcmp(arguments[1], "pointers"))
		call_with_pointers();
	else if (!strcmp(arguments[1], "structures"))
		call_with_structures();
	else if (!strcmp(arguments[1], "exec"))
		exec_coldly(arguments[2]);
	else if (!strcmp(arguments[1], "without-bpf"))
		run_without_bpf(arguments + 2);
	else if (!strcmp(arguments[1], "stray"))
		point_into_kernel();
	else if (!strcmp(arguments[1], "peers"))
		meet_peers();
	else if (!strcmp(arguments[1], "mark"))
		mark_cpu();
	else if (!strcmp(arguments[1], "interrupts"))
		mark_and_count_interrupts();
	else if (!strcmp(arguments[1], "flood"))
		flood();
	else if (!strcmp(arguments[1], "interleave"))
		interleave();
	else if (!strcmp(arguments[1], "close"))
		close_in_order();
	else if (!strcmp(arguments[1], "crowd"))
		crowd();
	else if (!strcmp(arguments[1], "naps"))
		take_naps();
	else if (!strcmp(arguments[1], "cgroups"))
		tour_cgroups(arguments + 3);
	else if (!strcmp(arguments[1], "uring"))
		start_io_thread();
	else
		ask_for_parent(NULL);
	return 0;
}
