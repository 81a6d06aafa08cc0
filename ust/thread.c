// SPDX-License-Identifier: MIT
#include "ust/thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "ust/counter.h"
#include "ust/system.h"

__thread struct thread thread __attribute__((tls_model("initial-exec")));

#define FROM_TO(first, last) (2 * CONTEXT(last) - CONTEXT(first))

static void set(u32 number, u64 value)
{
	const struct wisp_context *context = wisp_context(number);

	memcpy((u8 *)&thread.contexts + context->offset, &value, context->size);
}

/* Without a system call: a thread's CPU clock is named after its id. */
static void read_sealed_identity(void)
{
	static u64 main_thread; /* an incarnation above the id of the first thread to ask */
	u64 known = READ_ONCE(main_thread), incarnation = process_incarnation();
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);
	if (known >> 32 != incarnation >> 32) {
		known = incarnation | ~clock >> 3;
		WRITE_ONCE(main_thread, known);
	}
	set(WISP_CONTEXT_vpid, (u32)known);
	set(WISP_CONTEXT_vtid, ~clock >> 3);
	strncpy((char *)thread.contexts.procname, program_invocation_short_name,
		WISP_PROCNAME_SIZE - 1);
}

static void read_identity(u64 wanted)
{
	set(WISP_CONTEXT_pthread_id, pthread_self());
	if (system_sealed) {
		read_sealed_identity();
		return;
	}
	set(WISP_CONTEXT_vpid, system_call(getpid, 0));
	set(WISP_CONTEXT_vtid, system_call(gettid, 0));
	system_call(prctl, PR_GET_NAME, thread.contexts.procname);
}

static void read_credentials(u64 wanted)
{
	struct wisp_context_values *values = &thread.contexts;

	system_call(getresuid, values->vuid, values->veuid, values->vsuid);
	system_call(getresgid, values->vgid, values->vegid, values->vsgid);
}

/* A namespace that cannot be looked at is 0. */
static void read_namespaces(u64 wanted)
{
	for (; wanted; wanted &= wanted - 1) {
		u32 number = __builtin_ctzll(wanted);
		struct stat status = {};
		char path[48], *end = wisp_put_string(path, "/proc/thread-self/ns/");

		wisp_put_string(end, wisp_context(number)->name)[-(long)strlen("_ns")] = '\0';
		system_call(newfstatat, AT_FDCWD, path, &status);
		set(number, status.st_ino);
	}
}

static void read_cpu(u64 wanted)
{
	set(WISP_CONTEXT_cpu_id, thread_cpu());
}

static void read_cpu_time(u64 wanted)
{
	struct timespec used = {};

	system_call(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
	set(WISP_CONTEXT_perf_thread_task_clock, used.tv_sec * 1000000000ULL + used.tv_nsec);
	set(WISP_CONTEXT_perf_thread_cpu_clock, used.tv_sec * 1000000000ULL + used.tv_nsec);
}

static void read_usage(u64 wanted)
{
	struct rusage usage = {};

	system_call(getrusage, RUSAGE_THREAD, &usage);
	set(WISP_CONTEXT_perf_thread_page_fault, usage.ru_minflt + usage.ru_majflt);
	set(WISP_CONTEXT_perf_thread_faults, usage.ru_minflt + usage.ru_majflt);
	set(WISP_CONTEXT_perf_thread_minor_faults, usage.ru_minflt);
	set(WISP_CONTEXT_perf_thread_major_faults, usage.ru_majflt);
	set(WISP_CONTEXT_perf_thread_context_switches, usage.ru_nvcsw + usage.ru_nivcsw);
	set(WISP_CONTEXT_perf_thread_cs, usage.ru_nvcsw + usage.ru_nivcsw);
}

static void read_counters(u64 wanted)
{
	for (; wanted; wanted &= wanted - 1)
		set(__builtin_ctzll(wanted), counter_read(__builtin_ctzll(wanted)));
}

static const struct {
	u64 contexts;
	bool lasting;
	void (*read)(u64 wanted);
} readers[] = {
	{ IDENTITY_CONTEXTS, true, read_identity },
	{ FROM_TO(vuid, vsgid), true, read_credentials },
	{ FROM_TO(cgroup_ns, uts_ns), true, read_namespaces },
	{ CONTEXT(cpu_id), false, read_cpu },
	{ FROM_TO(perf_thread_task_clock, perf_thread_cpu_clock), false, read_cpu_time },
	{ FROM_TO(perf_thread_page_fault, perf_thread_cs), false, read_usage },
	{ FROM_TO(perf_thread_cpu_migrations, perf_thread_branch_misses), false, read_counters },
};

/* A signal handler may run all of this in the middle of it; both then store the same values. */
void thread_read_contexts(u64 wanted, u32 generation, const void *caller)
{
	u64 key = process_incarnation() | generation;
	u64 known = thread.key == key ? thread.known : 0;

	wanted |= IDENTITY_CONTEXTS;
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		u64 missing = wanted & ~known & readers[i].contexts;

		if (missing)
			readers[i].read(missing);
		if (readers[i].lasting)
			known |= missing;
	}
	set(WISP_CONTEXT_ip, (uintptr_t)caller);
	barrier();
	thread.known = known;
	barrier();
	thread.key = thread.vforked ? 0 : key;
}

u32 thread_cpu(void)
{
	int saved = errno, cpu = sched_getcpu();

	errno = saved;
	return max(cpu, 0);
}

u64 thread_owner(u32 generation)
{
	u32 pid_namespace, tid;

	thread_update(CONTEXT(pid_ns), generation, NULL);
	memcpy(&pid_namespace, thread.contexts.pid_ns, sizeof(pid_namespace));
	memcpy(&tid, thread.contexts.vtid, sizeof(tid));
	return wisp_ring_owner(pid_namespace, tid);
}
