// SPDX-License-Identifier: MIT
#include "ust/thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "ust/arch.h"
#include "ust/counter.h"
#include "ust/system.h"

__thread struct traced_thread thread __attribute__((tls_model("initial-exec")));

#define ID_CONTEXTS (CONTEXT(vpid) | CONTEXT(vtid) | CONTEXT(pthread_id))
#define UNKNOWN_NAME "(unknown)"

static u64 lasting = ID_CONTEXTS | CONTEXT(pid_ns);
static bool foreign_threads; /* some have storage that libc did not set up */

/* The values to use when a seccomp filter keeps a thread from reading a context. */
static struct wisp_context_values remembered;
static u64 remembered_contexts; /* those that have not changed since */
static u64 main_thread;		/* an incarnation above the process's id */
static u64 pid_namespace;	/* likewise, above its inode */
static u32 renames;

static void set(struct wisp_context_values *values, u32 number, u64 value)
{
	const struct wisp_context *context = wisp_context(number);

	memcpy((u8 *)values + context->offset, &value, context->size);
}

static void recall(struct wisp_context_values *values, u64 wanted, u64 unknown)
{
	for (; wanted; wanted &= wanted - 1) {
		u32 number = __builtin_ctzll(wanted);
		const struct wisp_context *context = wisp_context(number);
		u64 value = unknown;

		if (smp_load_acquire(&remembered_contexts) >> number & 1)
			memcpy(&value, (u8 *)&remembered + context->offset, context->size);
		set(values, number, value);
	}
}

/* If gettid is forbidden, the id of the thread's CPU clock encodes it. */
static u32 read_tid(void)
{
	long tid = system_call(gettid, 0);
	clockid_t clock = 0;

	if (tid > 0)
		return tid;
	pthread_getcpuclockid(pthread_self(), &clock);
	return ~clock >> 3;
}

/* If getpid is forbidden, the first thread to ask after a fork is taken for the main one. */
static u32 read_pid(void)
{
	u64 known = READ_ONCE(main_thread), incarnation = process_incarnation();
	long pid = system_call(getpid, 0);

	if (known >> 32 != incarnation >> 32 && !thread.vforked && !thread.cloned) {
		known = incarnation | (pid > 0 ? pid : read_tid());
		WRITE_ONCE(main_thread, known);
	}
	return pid > 0 ? pid : (u32)known;
}

static void read_ids(struct wisp_context_values *values, u64 wanted)
{
	set(values, WISP_CONTEXT_pthread_id, pthread_self());
	set(values, WISP_CONTEXT_vpid, read_pid());
	set(values, WISP_CONTEXT_vtid, read_tid());
}

static bool ask_name(char name[WISP_COMM_SIZE])
{
	if (!system_call(prctl, PR_GET_NAME, name))
		return true;
	if (system_read("/proc/thread-self/comm", name, WISP_COMM_SIZE) || !*name)
		return false;
	name[strcspn(name, "\n")] = '\0';
	return true;
}

/* Until a thread is renamed, all have the same name. */
static void read_name(struct wisp_context_values *values, u64 wanted)
{
	u32 renamed = smp_load_acquire(&renames);
	bool own = values == &thread.contexts;
	char name[WISP_COMM_SIZE] = {};

	if (!ask_name(name)) {
		if (own && thread.named_at == (u16)(renamed + 1))
			return;
		if (!renamed && *remembered.procname)
			memcpy(name, remembered.procname, sizeof(name));
		else
			strcpy(name, UNKNOWN_NAME);
	}
	memcpy(values->procname, name, sizeof(name));
	if (own)
		thread.named_at = renamed + 1;
}

static void read_credentials(struct wisp_context_values *values, u64 wanted)
{
	u32 ids[6];

	if (system_uids(ids) || system_gids(ids + 3))
		return recall(values, wanted, (uid_t)-1);
	for (u32 i = 0; i < ARRAY_SIZE(ids); i++)
		set(values, WISP_CONTEXT_vuid + i, ids[i]);
}

/* A namespace that cannot be looked at is 0. */
static void read_namespaces(struct wisp_context_values *values, u64 wanted)
{
	for (; wanted; wanted &= wanted - 1) {
		u32 number = __builtin_ctzll(wanted);
		struct stat status = {};
		char path[48], *end = wisp_put_string(path, "/proc/thread-self/ns/");

		wisp_put_string(end, wisp_context(number)->name)[-(long)strlen("_ns")] = '\0';
		if (system_call(newfstatat, AT_FDCWD, path, &status) == -EPERM)
			recall(values, 1ULL << number, 0);
		else
			set(values, number, status.st_ino);
	}
}

/* All threads of a process must agree, though a later one may find /proc out of reach. */
static void read_pid_namespace(struct wisp_context_values *values, u64 wanted)
{
	u64 known = READ_ONCE(pid_namespace), incarnation = process_incarnation();
	u32 inode;

	if (thread.vforked || thread.cloned)
		return read_namespaces(values, wanted);
	if (known >> 32 != incarnation >> 32) {
		read_namespaces(values, wanted);
		memcpy(&inode, values->pid_ns, sizeof(inode));
		known = incarnation | inode;
		/* A failure may pass: a container mounts its /proc once it runs. */
		if (inode)
			WRITE_ONCE(pid_namespace, known);
	}
	set(values, WISP_CONTEXT_pid_ns, (u32)known);
}

static void set_all(struct wisp_context_values *values, u64 wanted, u64 value)
{
	for (; wanted; wanted &= wanted - 1)
		set(values, __builtin_ctzll(wanted), value);
}

static void read_cpu(struct wisp_context_values *values, u64 wanted)
{
	set(values, WISP_CONTEXT_cpu_id, thread_cpu());
}

static void read_cpu_time(struct wisp_context_values *values, u64 wanted)
{
	struct timespec used;

	set_all(values, wanted,
		system_call(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used) ?
			COUNTER_UNAVAILABLE :
			used.tv_sec * 1000000000ULL + used.tv_nsec);
}

static void read_usage(struct wisp_context_values *values, u64 wanted)
{
	struct rusage usage;

	if (system_call(getrusage, RUSAGE_THREAD, &usage))
		return set_all(values, wanted, COUNTER_UNAVAILABLE);
	set(values, WISP_CONTEXT_perf_thread_page_fault, usage.ru_minflt + usage.ru_majflt);
	set(values, WISP_CONTEXT_perf_thread_faults, usage.ru_minflt + usage.ru_majflt);
	set(values, WISP_CONTEXT_perf_thread_minor_faults, usage.ru_minflt);
	set(values, WISP_CONTEXT_perf_thread_major_faults, usage.ru_majflt);
	set(values, WISP_CONTEXT_perf_thread_context_switches, usage.ru_nvcsw + usage.ru_nivcsw);
	set(values, WISP_CONTEXT_perf_thread_cs, usage.ru_nvcsw + usage.ru_nivcsw);
}

static void read_counters(struct wisp_context_values *values, u64 wanted)
{
	for (; wanted; wanted &= wanted - 1)
		set(values, __builtin_ctzll(wanted), counter_read(__builtin_ctzll(wanted)));
}

static const struct {
	u64 contexts;
	void (*read)(struct wisp_context_values *values, u64 wanted);
} readers[] = {
	{ ID_CONTEXTS, read_ids },
	{ CONTEXT(pid_ns), read_pid_namespace },
	{ CONTEXT(procname), read_name },
	{ CREDENTIAL_CONTEXTS, read_credentials },
	{ NAMESPACE_CONTEXTS, read_namespaces },
	{ CONTEXT(cpu_id), read_cpu },
	{ FROM_TO(perf_thread_task_clock, perf_thread_cpu_clock), read_cpu_time },
	{ FROM_TO(perf_thread_page_fault, perf_thread_cs), read_usage },
	{ FROM_TO(perf_thread_cpu_migrations, perf_thread_branch_misses), read_counters },
};

void thread_read_contexts_into(struct wisp_context_values *values, u64 wanted, const void *caller)
{
	set(values, WISP_CONTEXT_ip, (uintptr_t)caller);
	wanted &= ~CONTEXT(ip);
	for (size_t i = 0; wanted && i < ARRAY_SIZE(readers); i++) {
		if (wanted & readers[i].contexts)
			readers[i].read(values, wanted & readers[i].contexts);
		wanted &= ~readers[i].contexts;
	}
}

/* A signal handler may run all of this in the middle of it; both then store the same values. */
void thread_read_contexts(u64 wanted, u32 generation, const void *caller)
{
	u64 key = process_epoch() | generation, kept = thread_lasting_contexts();
	u64 known = thread.key == key ? thread.known : 0;

	wanted |= IDENTITY_CONTEXTS & kept;
	thread_read_contexts_into(&thread.contexts, wanted & ~known, caller);
	barrier();
	thread.known = known | (wanted & kept);
	barrier();
	thread.key = thread.vforked || thread.cloned ? 0 : key;
}

u64 thread_lasting_contexts(void)
{
	return READ_ONCE(lasting);
}

void thread_trust_contexts(void)
{
	WRITE_ONCE(lasting, lasting | CHANGING_CONTEXTS);
	process_end_epoch();
}

void thread_contexts_changed(u64 contexts)
{
	if (contexts & CONTEXT(procname))
		__atomic_add_fetch(&renames, 1, __ATOMIC_RELEASE);
	__atomic_and_fetch(&remembered_contexts, ~contexts, __ATOMIC_RELAXED);
	process_end_epoch();
}

void thread_remember_contexts(void)
{
	u64 wanted = IDENTITY_CONTEXTS | CREDENTIAL_CONTEXTS | NAMESPACE_CONTEXTS;

	thread_read_contexts_into(&remembered, wanted, NULL);
	smp_store_release(&remembered_contexts, wanted);
	read_name(&thread.contexts, CONTEXT(procname));
}

struct rseq *thread_find_rseq(void)
{
	if (!thread.vforked && !thread.cloned && !thread.no_clock && !READ_ONCE(foreign_threads))
		thread.rseq = libc_rseq();
	return thread.rseq;
}

void thread_set_vforked(bool vforked)
{
	thread.vforked = vforked;
	barrier();
	thread.rseq = NULL;
	thread.key = 0;
	/* The parent could make system calls, so only the child can have set these. */
	thread.no_syscalls = thread.no_clock = false;
}

/*
 * The kernel does not guard the sequences of a child that shares our memory, yet the child sees
 * this thread's rseq area, or one that only looks alive. Nothing tells the two apart, or when the
 * child has gone, so both claim rings from now on.
 */
void thread_expect_clone(u64 flags)
{
	if (!(flags & CLONE_VM))
		return;
	if (flags & CLONE_SETTLS)
		WRITE_ONCE(foreign_threads, true);
	thread.cloned = true;
	barrier();
	thread.hazard = NULL;
	thread.rseq = NULL;
	thread.key = 0;
}

u32 thread_cpu(void)
{
	int saved = errno, cpu;

	if (!ARCH_VDSO_TELLS_CPU && !libc_rseq())
		return system_call(getcpu, &cpu) ? 0 : cpu;
	cpu = sched_getcpu();
	errno = saved;
	return max(cpu, 0);
}

static u64 owner_in(const struct wisp_context_values *values)
{
	u32 namespace, tid;

	memcpy(&namespace, values->pid_ns, sizeof(namespace));
	memcpy(&tid, values->vtid, sizeof(tid));
	return wisp_ring_owner(namespace, tid);
}

static __noinline u64 owner_when_cloned(void)
{
	struct wisp_context_values values;

	thread_read_contexts_into(&values, CONTEXT(vtid) | CONTEXT(pid_ns), NULL);
	return owner_in(&values);
}

u64 thread_owner(u32 generation)
{
	if (unlikely(!thread_knows(CONTEXT(pid_ns), generation))) {
		if (thread.cloned)
			return owner_when_cloned();
		thread_read_contexts(CONTEXT(pid_ns), generation, NULL);
	}
	return owner_in(&thread.contexts);
}
