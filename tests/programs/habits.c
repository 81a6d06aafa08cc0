// SPDX-License-Identifier: MIT
/* Things that programs do, with probes on. The first argument picks one; it prints its facts. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wisp/probe.h>

WISP_EVENT(habit, step, (s32, pid), (u64, number));
WISP_EVENT(habit, text, (u64, number), (str, text));

#define STEP(number) wisp_trace(habit, step, syscall(SYS_getpid), number)

static char **arguments;
static volatile uint64_t handled;
static char long_text[5000];

static __attribute__((constructor)) void early(void)
{
	if (getenv("FIRE_EARLY"))
		STEP(0);
}

static void forks(void)
{
	STEP(0);
	for (int way = 1; way <= 3; way++) {
		pid_t child = way == 1 ? fork() :
			      way == 2 ? syscall(SYS_clone, SIGCHLD, 0) :
					 vfork();

		if (!child) {
			for (int i = 0; i < 1000; i++)
				STEP(way);
			_exit(0);
		}
		waitpid(child, NULL, 0);
		STEP(0);
	}
}

static void execs(void)
{
	STEP(1);
	execl("/proc/self/exe", "habits", "once", NULL);
}

static void once(void)
{
	STEP(2);
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count - 2;
}

/* Threads, descriptors, signal handlers, and how often errno changed. */
static void footprint(void)
{
	int handlers = 0, changes = 0;

	for (int i = 0; i < 100000; i++) {
		errno = EDOM;
		wisp_trace(habit, text, i, "x");
		changes += errno != EDOM;
		if (i == 10)
			closefrom(3);
	}
	for (int number = 1; number < SIGRTMIN - 2; number++) {
		struct sigaction action;

		sigaction(number, NULL, &action);
		handlers += action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
	}
	printf("%d %d %d %d\n", count_entries("/proc/self/task"),
	       count_entries("/proc/self/fd") - 1, handlers, changes);
}

static void on_alarm(int number)
{
	wisp_trace(habit, text, handled++, "handler");
}

static void signals(void)
{
	struct itimerval often = { { 0, 50 }, { 0, 50 } };
	uint64_t fired = 0;

	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &often, NULL);
	for (; handled < 300; fired++)
		wisp_trace(habit, step, 0, fired);
	signal(SIGALRM, SIG_IGN);
	printf("%lu %lu\n", fired, handled);
}

static void plug_ins(void)
{
	for (int round = 0; round < 50; round++) {
		void *plug_in = dlopen(arguments[0], RTLD_NOW);

		((void (*)(int))dlsym(plug_in, "library_fire"))(round);
		dlclose(plug_in);
		usleep(1);
		STEP(round);
	}
}

static void *fire_cancelled(void *reached)
{
	pthread_cancel(pthread_self());
	for (int i = 0; i < 100000; i++)
		wisp_trace(habit, text, i, "cancelled");
	*(int *)reached = 1;
	return NULL;
}

static void cancelled(void)
{
	pthread_t thread;
	int reached = 0;

	pthread_create(&thread, NULL, fire_cancelled, &reached);
	pthread_join(thread, NULL);
	printf("%d\n", reached);
}

static void *measure_stack(void *stack)
{
	char *bottom = stack;

	wisp_trace(habit, text, 0, long_text);
	while (*bottom == 0x55)
		bottom++;
	printf("%ld\n", (char *)__builtin_frame_address(0) - bottom);
	return NULL;
}

static void stack_use(void)
{
	static char stack[256 << 10] __attribute__((aligned(4096)));
	pthread_attr_t attributes;
	pthread_t thread;

	memset(stack, 0x55, sizeof(stack));
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, sizeof(stack));
	pthread_create(&thread, &attributes, measure_stack, stack);
	pthread_join(thread, NULL);
}

/* From here on, any system call but read, write and exit kills. It fires for each byte read. */
static void sandbox(void)
{
	char byte;

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_read, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 6, program }))
		_exit(2);
	while (read(0, &byte, 1) == 1) {
		for (int i = 0; i < 50000; i++)
			wisp_trace(habit, step, 0, i);
		if (write(1, &byte, 1) != 1)
			break;
	}
	_exit(0);
}

static void out_of_descriptors(void)
{
	struct rlimit limit, none;

	getrlimit(RLIMIT_NOFILE, &limit);
	none = (struct rlimit){ 0, limit.rlim_max };
	setrlimit(RLIMIT_NOFILE, &none);
	for (int i = 0; i < 1000; i++)
		STEP(i);
	setrlimit(RLIMIT_NOFILE, &limit);
	for (int i = 0; i < 1000; i++)
		STEP(i);
}

static void *shorten_and_restore(void *unused)
{
	for (unsigned int i = 0;; i++) {
		volatile char *byte = &long_text[i * 7919 % (sizeof(long_text) - 1)];

		*byte = 0;
		*byte = 'x';
	}
	return unused;
}

static void changing_strings(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, shorten_and_restore, NULL);
	for (int i = 0; i < 4000; i++)
		wisp_trace(habit, text, i, long_text + (i % 2 ? 4900 : 0));
}

static void on_trap(int number)
{
	wisp_trace(habit, text, handled++, "in the handler");
}

/* Under libwisp-inject.so: interrupts the sequence after its first instruction, its second... */
static void aborts(void)
{
	volatile uint64_t *countdown = dlsym(RTLD_DEFAULT, "wisp_inject_countdown");
	uint64_t fired = 0;

	long_text[300] = '\0';
	signal(SIGTRAP, on_trap);
	for (int round = 0; round < 40; round++) {
		for (uint64_t step = 1, before = -1; before != handled; step++) {
			before = handled;
			*countdown = step;
			if (round % 2)
				wisp_trace(habit, text, fired++, long_text);
			else
				wisp_trace(habit, step, 7, fired++);
		}
		*countdown = 0;
	}
	printf("%lu %lu\n", fired, handled);
}

static const struct {
	const char *name;
	void (*run)(void);
} habits[] = {
	{ "forks", forks },
	{ "execs", execs },
	{ "once", once },
	{ "footprint", footprint },
	{ "signals", signals },
	{ "plug-ins", plug_ins },
	{ "cancelled", cancelled },
	{ "stack", stack_use },
	{ "sandbox", sandbox },
	{ "no-descriptors", out_of_descriptors },
	{ "changing-strings", changing_strings },
	{ "aborts", aborts },
};

int main(int argc, char **argv)
{
	arguments = argv + 2;
	memset(long_text, 'x', sizeof(long_text) - 1);
	for (size_t i = 0; argc > 1 && i < sizeof(habits) / sizeof(*habits); i++) {
		if (!strcmp(argv[1], habits[i].name)) {
			habits[i].run();
			return 0;
		}
	}
	return 2;
}
