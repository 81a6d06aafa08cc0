// SPDX-License-Identifier: MIT
#include "ust/seccomp.h"

#include <linux/futex.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "ust/arch.h"
#include "ust/seccomp_run.h"
#include "ust/system.h"
#include "ust/thread.h"

#define NUMBERS 512
#define COPIES_MAX 64
#define STEPS_MAX (2 * BPF_MAXINSNS)
/* About a second: the call may be one that a signal handler has interrupted for good. */
#define SPINS_MAX (1U << 30)

const struct syscall needed_calls[] = {
	{ SYS_prctl, { PR_GET_NAME } },
	{ SYS_prctl, { PR_SET_NAME } },
	{ SYS_openat, { AT_FDCWD, 0, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK } },
	{ SYS_newfstatat, { AT_FDCWD } },
	{ SYS_read, { -1 } },
	{ SYS_close, { -1 } },
	{ SYS_flock, { -1, LOCK_SH | LOCK_NB } },
	{ SYS_fallocate, { -1 } },
	{ SYS_ftruncate, { -1 } },
	{ SYS_fchmod, { -1, 0600 } },
	{ SYS_fchmodat, { AT_FDCWD, 0, 0700 } },
	{ SYS_mkdirat, { AT_FDCWD, 0, 0700 } },
	{ SYS_getcwd },
	{ SYS_mmap, { 0, 0, READ_WRITE, MAP_SHARED | MAP_FIXED, -1 } },
	{ SYS_mmap, { 0, 0, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1 } },
	{ SYS_mprotect, { 0, 0, READ_WRITE } },
	{ SYS_mremap, { 0, 0, 0, MREMAP_MAYMOVE | MREMAP_FIXED } },
	{ SYS_madvise, { 0, 0, MADV_POPULATE_WRITE } },
	{ SYS_madvise, { 0, 0, MADV_POPULATE_READ } },
	{ SYS_madvise, { 0, 0, MADV_DONTDUMP } },
	{ SYS_madvise, { 0, 0, MADV_WIPEONFORK } },
	{ SYS_munlock },
	{ SYS_munmap },
	{ SYS_futex, { 0, FUTEX_WAKE, 1 } },
	{ SYS_prlimit64, { 0, RLIMIT_FSIZE } },
	{ SYS_getpid },
	{ SYS_getppid },
	{ SYS_gettid },
	{ SYS_getresuid },
	{ SYS_getresgid },
	{ SYS_getcpu },
	{ SYS_getrusage, { RUSAGE_THREAD } },
	{ SYS_clock_gettime, { CLOCK_THREAD_CPUTIME_ID } },
	{ SYS_sched_yield },
	{ SYS_nanosleep },
	{ SYS_kill },
};
const u32 needed_call_count = ARRAY_SIZE(needed_calls);

struct filter_copy {
	const struct sock_filter *steps;
	u32 length;
	u32 users; /* how often it is installed, or about to be */
};

/* Static, because an earlier filter may forbid mmap. Untouched, they take no memory. */
static struct sock_filter steps[STEPS_MAX];
static struct filter_copy copies[COPIES_MAX];
static u32 steps_used, copies_used;
static struct filter_copy no_room; /* replaces any that did not fit, and forbids everything */

static bool forbidden[NUMBERS];
static u32 calls_under_way;

static __noinline bool filter_allows(const struct sock_filter *filter, u32 length,
				     const struct syscall *call)
{
	struct seccomp_data data = { call->number, ARCH_AUDIT, (uintptr_t)seccomp_call };
	u32 action;

	memcpy(data.args, call->arguments, sizeof(data.args));
	action = seccomp_run(filter, length, &data) & SECCOMP_RET_ACTION_FULL;
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

static u32 users_of(const struct filter_copy *copy)
{
	return __atomic_load_n(&copy->users, __ATOMIC_SEQ_CST);
}

static struct filter_copy *end_of_copies(void)
{
	return copies + min(__atomic_load_n(&copies_used, __ATOMIC_SEQ_CST), COPIES_MAX);
}

bool seccomp_allows(const struct syscall *call)
{
	if (thread.no_syscalls || READ_ONCE(forbidden[call->number]) || users_of(&no_room))
		return false;
	for (const struct filter_copy *copy = copies; copy < end_of_copies(); copy++)
		if (users_of(copy) && !filter_allows(copy->steps, copy->length, call))
			return false;
	return true;
}

bool seccomp_filter_allows(const struct sock_fprog *filter, const struct syscall *call)
{
	return filter_allows(filter->filter, filter->len, call);
}

bool seccomp_allows_all_needed(const struct sock_fprog *filter)
{
	for (const struct syscall *call = needed_calls; call < needed_calls + needed_call_count;
	     call++)
		if (!(filter ? seccomp_filter_allows(filter, call) : seccomp_allows(call)))
			return false;
	return true;
}

/* Pairs with seccomp_wait_for_calls(): either that sees the count, or this sees the filter. */
long seccomp_call(const struct syscall *call)
{
	long result = -EPERM;

	__atomic_add_fetch(&calls_under_way, 1, __ATOMIC_SEQ_CST);
	if (seccomp_allows(call))
		result = call_kernel(call);
	__atomic_sub_fetch(&calls_under_way, 1, __ATOMIC_RELEASE);
	return result;
}

void seccomp_wait_for_calls(void)
{
	for (u32 spins = 0; spins < SPINS_MAX; spins++)
		if ((s32)__atomic_load_n(&calls_under_way, __ATOMIC_SEQ_CST) <= 0)
			return;
}

void seccomp_forget_calls(void)
{
	calls_under_way = 0;
}

void seccomp_forbid(long number)
{
	WRITE_ONCE(forbidden[number], true);
}

void seccomp_allow_only(const struct syscall *calls, size_t count)
{
	for (long number = 0; number < NUMBERS; number++) {
		bool listed = false;

		for (size_t i = 0; i < count; i++)
			listed |= calls[i].number == number;
		if (!listed)
			seccomp_forbid(number);
	}
}

/* Workers often install the same filter, each for itself. */
static struct filter_copy *copy_of(const struct sock_fprog *filter)
{
	size_t size = filter->len * sizeof(*steps);
	u32 start, number;

	for (struct filter_copy *copy = copies; copy < end_of_copies(); copy++)
		if (smp_load_acquire(&copy->length) == filter->len &&
		    !memcmp(copy->steps, filter->filter, size))
			return copy;
	if (users_of(&no_room))
		return &no_room;
	start = __atomic_fetch_add(&steps_used, filter->len, __ATOMIC_RELAXED);
	number = __atomic_fetch_add(&copies_used, 1, __ATOMIC_SEQ_CST);
	if ((u64)start + filter->len > STEPS_MAX || number >= COPIES_MAX)
		return &no_room;
	copies[number].steps = memcpy(steps + start, filter->filter, size);
	smp_store_release(&copies[number].length, filter->len);
	return &copies[number];
}

struct filter_copy *seccomp_obey(const struct sock_fprog *filter)
{
	struct filter_copy *copy = copy_of(filter);

	__atomic_add_fetch(&copy->users, 1, __ATOMIC_SEQ_CST);
	return copy;
}

void seccomp_take_back(struct filter_copy *copy)
{
	__atomic_sub_fetch(&copy->users, 1, __ATOMIC_RELAXED);
}
