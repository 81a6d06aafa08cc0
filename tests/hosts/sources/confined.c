// SPDX-License-Identifier: MIT
/*
 * Does what its arguments say, in order, to itself: confines, renames, clones.
 *
 *   fire COUNT        confined:step, numbered from 0, with the pid that the kernel gives
 *   wait -            writes a line, and reads one
 *   filter KIND       through prctl; see filter_of()
 *   libseccomp -      the tight filter, for all threads, through that library
 *   all-threads KIND  through syscall, while two other threads fire; they stop at `join -`
 *   strict -
 *   bad-filters -     some that the kernel refuses
 *   exec PROGRAM...   runs the rest; `spawn` does that in a child
 *   clone HOW         fires from a child that shares its memory, and from itself meanwhile
 *   load LIBRARY      from then on it fires through that, as ctypes would
 *   rename HOW, uid ID, gid ID, unshare -, expect -: the last prints its contexts and fires
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wisp/dynamic.h>
#include <wisp/probe.h>

WISP_EVENT(confined, step, (u64, number), (s32, who));

/* musl's compiler does not find the kernel's headers. */
struct step {
	uint16_t code;
	uint8_t if_true, if_false;
	uint32_t constant;
};

struct filter {
	uint16_t length;
	struct step *steps;
};

#define LOAD 0x20
#define IF_EQUAL 0x15
#define IF_ANY 0x45
#define THIRD_ARGUMENT 32
#define RETURN 0x06
#define KILL 0x80000000
#define ALLOW 0x7fff0000
#define CLONE_EVENTS 50000

static uint64_t fired;
static struct wisp_probe *probe;
static __typeof__(&wisp_probe_fire) fire_loaded;
static pthread_t threads[2];
static volatile int stopping, stopped;

static void step(int who)
{
	uint64_t number = __atomic_fetch_add(&fired, 1, __ATOMIC_RELAXED);

	if (probe)
		fire_loaded(probe, (union wisp_argument[]){ { number }, { who } });
	else
		wisp_trace(confined, step, number, who);
}

static const int own_calls[] = { SYS_read, SYS_write, SYS_exit, SYS_exit_group, -1 };
static const int start_calls[] = { SYS_read,
				   SYS_write,
				   SYS_exit,
				   SYS_exit_group,
				   SYS_execve,
				   SYS_brk,
				   SYS_openat,
				   SYS_newfstatat,
				   SYS_fstat,
				   SYS_pread64,
				   SYS_close,
				   SYS_mmap,
				   SYS_mprotect,
				   SYS_munmap,
				   SYS_rseq,
				   SYS_prlimit64,
				   SYS_faccessat,
				   SYS_set_robust_list,
				   SYS_set_tid_address,
				   SYS_getrandom,
#ifdef __x86_64__
				   SYS_access,
				   SYS_arch_prctl,
#endif
				   -1 };
static const int memory_calls[] = { SYS_munlock, SYS_mremap, SYS_flock, -1 };
static const int fork_calls[] = { SYS_clone, SYS_clone3, -1 };
static const int far_calls[] = { SYS_reboot, -1 };

/*
 * "tight" and "startable" allow a list. "picky" kills for a few of the library's, "childless" for
 * a fork, "read-only" for opening a file to write, and "lax" for none.
 */
static struct filter *filter_of(const char *kind)
{
	static struct step steps[128];
	static struct filter filter = { 0, steps };
	const int *calls = !strcmp(kind, "tight")     ? own_calls :
			   !strcmp(kind, "startable") ? start_calls :
			   !strcmp(kind, "picky")     ? memory_calls :
			   !strcmp(kind, "childless") ? fork_calls :
							far_calls;
	uint32_t listed = calls == own_calls || calls == start_calls ? ALLOW : KILL;

	filter.length = 0;
	steps[filter.length++] = (struct step){ LOAD };
	for (; *calls >= 0; calls++) {
		steps[filter.length++] = (struct step){ IF_EQUAL, 0, 1, *calls };
		steps[filter.length++] = (struct step){ RETURN, 0, 0, listed };
	}
	if (!strcmp(kind, "read-only")) {
		steps[filter.length++] = (struct step){ IF_EQUAL, 0, 3, SYS_openat };
		steps[filter.length++] = (struct step){ LOAD, 0, 0, THIRD_ARGUMENT };
		steps[filter.length++] = (struct step){ IF_ANY, 0, 1, O_WRONLY | O_RDWR };
		steps[filter.length++] = (struct step){ RETURN, 0, 0, KILL };
	}
	steps[filter.length++] = (struct step){ RETURN, 0, 0, listed == KILL ? ALLOW : KILL };
	return &filter;
}

static int use_libseccomp(void)
{
	void *library = dlopen("libseccomp.so.2", RTLD_NOW);
	void *(*init)(uint32_t) = dlsym(library, "seccomp_init");
	int (*add)(void *, uint32_t, int, unsigned int, ...) = dlsym(library, "seccomp_rule_add");
	int (*set)(void *, int, uint32_t) = dlsym(library, "seccomp_attr_set");
	int (*load)(void *) = dlsym(library, "seccomp_load");
	void *context = init(KILL);
	int all_threads = 4;

	for (const int *call = own_calls; *call >= 0; call++)
		add(context, ALLOW, *call, 0);
	return set(context, all_threads, 1) || load(context);
}

static int try_bad_filters(void)
{
	struct step endless[] = { { LOAD } };

	return prctl(PR_SET_SECCOMP, 2, 8) != -1 || errno != EFAULT ||
	       prctl(PR_SET_SECCOMP, 2, &(struct filter){ 1, (void *)8 }) != -1 ||
	       prctl(PR_SET_SECCOMP, 2, &(struct filter){ 1, endless }) != -1 ||
	       syscall(SYS_seccomp, 0, 1, NULL) != -1 || errno != EINVAL;
}

/* It never ends, because libc would make calls on the way out. */
static void *flood(void *unused)
{
	while (!stopping)
		step(0);
	__atomic_add_fetch(&stopped, 1, __ATOMIC_RELEASE);
	for (;;)
		;
}

static int confine_all_threads(const char *kind)
{
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, flood, NULL);
	/* A thread makes calls of its own as it starts. */
	for (int i = 0; i < 2; i++) {
		struct timespec used = {};
		clockid_t clock;

		pthread_getcpuclockid(threads[i], &clock);
		while (!used.tv_sec && used.tv_nsec < 5000000)
			clock_gettime(clock, &used);
	}
	return syscall(SYS_seccomp, 1, 1, filter_of(kind));
}

static int fire_as_self(void *unused)
{
	int who = syscall(SYS_getpid);

	for (int i = 0; i < CLONE_EVENTS; i++)
		step(who);
	return 0;
}

static int share_memory(const char *how)
{
	static char stack[64 << 10] __attribute__((aligned(16)));
	int flags = CLONE_VM | SIGCHLD | (strcmp(how, "waiting") ? 0 : CLONE_VFORK), status = 1;
	int child = clone(fire_as_self, stack + sizeof(stack), flags, NULL);

	fire_as_self(NULL);
	waitpid(child, &status, 0);
	return status;
}

static int load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	__typeof__(&wisp_probe_define) define = dlsym(library, "wisp_probe_define");

	fire_loaded = dlsym(library, "wisp_probe_fire");
	return define("confined:step", "u64 number, s32 who", WISP_INFO, &probe);
}

static void *rename_other(void *other)
{
	pthread_setname_np(*(pthread_t *)other, "other");
	return NULL;
}

static int rename_by(const char *how)
{
	pthread_t self = pthread_self();

	if (!strcmp(how, "prctl"))
		return prctl(PR_SET_NAME, how);
	if (!strcmp(how, "syscall"))
		return syscall(SYS_prctl, PR_SET_NAME, how);
	if (!strcmp(how, "pthread"))
		return pthread_setname_np(self, how);
	if (!strcmp(how, "other"))
		return pthread_create(threads, NULL, rename_other, &self) ||
		       pthread_join(*threads, NULL);
	return write(open("/proc/self/comm", O_WRONLY), how, strlen(how)) < 0;
}

static int expect(void)
{
	struct stat namespace;
	char name[16];

	prctl(PR_GET_NAME, name);
	stat("/proc/self/ns/uts", &namespace);
	printf("%s %d %d %lu\n", name, geteuid(), getegid(), (unsigned long)namespace.st_ino);
	step(0);
	return fflush(stdout);
}

static int obey(const char *verb, char **rest)
{
	const char *object = *rest;
	char byte = '\n';
	int status = 1;

	if (!strcmp(verb, "wait"))
		return write(1, &byte, 1) != 1 || read(0, &byte, 1) != 1;
	if (!strcmp(verb, "filter"))
		return prctl(PR_SET_SECCOMP, 2, filter_of(object));
	if (!strcmp(verb, "libseccomp"))
		return use_libseccomp();
	if (!strcmp(verb, "all-threads"))
		return confine_all_threads(object);
	if (!strcmp(verb, "strict"))
		return prctl(PR_SET_SECCOMP, 1, 0, 0, 0);
	if (!strcmp(verb, "bad-filters"))
		return try_bad_filters();
	if (!strcmp(verb, "spawn") && fork()) {
		wait(&status);
		_exit(status != 0);
	}
	if (!strcmp(verb, "exec") || !strcmp(verb, "spawn"))
		return execv(object, rest);
	if (!strcmp(verb, "clone"))
		return share_memory(object);
	if (!strcmp(verb, "load"))
		return load(object);
	if (!strcmp(verb, "rename"))
		return rename_by(object);
	if (!strcmp(verb, "uid"))
		return seteuid(atoi(object));
	if (!strcmp(verb, "gid"))
		return setgid(atoi(object));
	if (!strcmp(verb, "unshare"))
		return unshare(CLONE_NEWUTS);
	if (!strcmp(verb, "expect"))
		return expect();
	if (!strcmp(verb, "join"))
		for (stopping = 1; stopped < 2;)
			;
	for (long left = atol(object); left; left--)
		step(0);
	return 0;
}

/* Its last line is how many events it fired. */
int main(int argc, char **argv)
{
	char line[32];

	/* A filter that it has inherited may forbid this, and has made it needless. */
	for (char **word = argv + 1; *word; word++)
		if (!strcmp(*word, "filter") || !strcmp(*word, "all-threads"))
			prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	for (char **word = argv + 1; *word; word += 2)
		if (obey(word[0], word + 1))
			return 1;
	if (write(1, line, sprintf(line, "%lu\n", (unsigned long)fired)) < 0)
		return 1;
	return syscall(stopped ? SYS_exit_group : SYS_exit, 0);
}
