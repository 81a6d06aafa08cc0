// SPDX-License-Identifier: MIT
/*
 * A process cannot read its own seccomp filters, and trying a call may kill it. So the library
 * finds out from /proc whom the filters were installed for, and makes these calls:
 *
 *	a whole container	all: container runtimes refuse a call, and do not kill for it
 *	a service, or a parent	those that a forked child survives; such filters allow fork
 *	this program alone	those that the dynamic linker has just made
 *
 * Those are guesses. Under `wisp record` there is no need to guess: the program that installed the
 * filter had the library too, which wrote an x in WISP_SECCOMP for each call that it forbids.
 */
#include "ust/inherited.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "core/shm.h"
#include "ust/arch.h"
#include "ust/seccomp.h"
#include "ust/system.h"

#define OWN_STATUS "/proc/thread-self/status"
#define INITS_STATUS "/proc/1/status"
#define VALUE_MAX 24
#define FORBIDDEN 'x'
#define UNKNOWN '?'

/* The text of WISP_SECCOMP. It covers the filters after the `before`th, up to the `after`th. */
struct seccomp_note {
	char marks[sizeof(WISP_SECCOMP_BLANK) - 3]; /* for each call_at() */
	char before, after;			    /* digits */
};

/* The calls that this file makes. In the variable, they come before `needed_calls`. */
static const struct syscall first_calls[] = {
	{ SYS_openat, { AT_FDCWD, 0, O_RDONLY | O_CLOEXEC } },
	{ SYS_read, { -1 } },
	{ SYS_close, { -1 } },
	{ SYS_clone },
	{ SYS_wait4, { 1, 0, __WCLONE } },
};
#define READING_CALLS 3 /* of those; it takes them to look at /proc */

static const struct syscall linkers_calls[] = { { SYS_openat }, { SYS_newfstatat },
						{ SYS_read },	{ SYS_close },
						{ SYS_mmap },	{ SYS_mprotect },
						{ SYS_munmap }, { SYS_prlimit64 } };

/* Before Linux 5.9 they are not counted, and any number of them is the mode, 2. */
static long filters_in(const char *status)
{
	long count = system_status_number(status, "Seccomp_filters:");

	return count == -ENODATA ? system_status_number(status, "Seccomp:") : count;
}

static bool is_service_manager(const char *status)
{
	char name[VALUE_MAX];

	return !system_status(status, "Name:", name, sizeof(name)) && !strcmp(name, "systemd");
}

/* In the child, which dies at the first call that is forbidden, with *@reached saying which. */
static __attribute__((noreturn)) void try_calls(u32 *reached)
{
	u64 all_signals = -1ULL;

	/* A forbidden call must neither run the program's SIGSYS handler nor dump core. */
	arch_system_call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&all_signals, 0, sizeof(u64), 0, 0);
	system_call(prctl, PR_SET_DUMPABLE, false);
	for (u32 i = *reached; i < needed_call_count; i++) {
		seccomp_call(&needed_calls[i]);
		WRITE_ONCE(*reached, i + 1);
	}
	for (;;)
		arch_system_call(SYS_exit_group, 0, 0, 0, 0, 0, 0);
}

/* The children send no signal when they end, so the program's own waits do not see them. */
static bool try_in_children(void)
{
	struct stat status;
	u32 *reached;
	long child = 0;

	if (!seccomp_allows(&(struct syscall){ SYS_clone }) ||
	    !seccomp_allows(&(struct syscall){ SYS_wait4 }))
		return false;
	/* After unshare(CLONE_NEWPID), a first child would take the namespace with it. */
	if (system_call(newfstatat, AT_FDCWD, "/proc/self/ns/pid_for_children", &status))
		return false;
	reached = (u32 *)system_call(mmap, NULL, sizeof(*reached), READ_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1);
	if ((long)reached < 0)
		return false;
	while (*reached < needed_call_count) {
		child = arch_system_call(SYS_clone, 0, 0, 0, 0, 0, 0);
		if (!child)
			try_calls(reached);
		if (child < 0)
			break;
		while (system_call(wait4, child, NULL, __WCLONE) == -EINTR)
			;
		if (READ_ONCE(*reached) < needed_call_count)
			seccomp_forbid(needed_calls[(*reached)++].number);
	}
	system_call(munmap, reached, sizeof(*reached));
	return child >= 0;
}

static const struct syscall *call_at(size_t place)
{
	if (place < ARRAY_SIZE(first_calls))
		return &first_calls[place];
	place -= ARRAY_SIZE(first_calls);
	return place < needed_call_count ? &needed_calls[place] : NULL;
}

/* NULL unless the variable is as `wisp record` made it. */
static struct seccomp_note *find_note(void)
{
	char *text = secure_getenv(WISP_SECCOMP_VARIABLE);

	return text && strlen(text) == sizeof(struct seccomp_note) ? (struct seccomp_note *)text :
								     NULL;
}

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

static char digit_of(long filters)
{
	return filters >= 0 && filters <= 9 ? '0' + filters : UNKNOWN;
}

/* In place, since the environment may be in use, and this may be a child of vfork. */
void inherited_filters_announce(const struct sock_fprog *filter)
{
	struct seccomp_note *note = find_note();
	long filters = note ? filters_in(OWN_STATUS) : 0;
	char now = digit_of(filters);

	if (!note)
		return;
	if (note->before == *WISP_SECCOMP_BLANK)
		note->before = now;
	note->after = now != UNKNOWN && (now == note->before || now == note->after) ?
			      digit_of(filters + 1) :
			      UNKNOWN;
	for (size_t i = 0; i < sizeof(note->marks) && call_at(i); i++)
		if (!seccomp_filter_allows(filter, call_at(i)))
			note->marks[i] = FORBIDDEN;
}

void inherited_filters_recall(void)
{
	const char *marks = secure_getenv(WISP_SECCOMP_VARIABLE);
	const char *first = marks ? strchr(marks, FORBIDDEN) : NULL;
	bool may_read = !first || first >= marks + READING_CALLS;
	const struct seccomp_note *note = find_note();
	long others = note && is_digit(note->before) ? note->before - '0' : 0;

	if (!first)
		return;
	/* It may have been another thread's filter. Where a dynamic linker ran, reading is safe. */
	if ((may_read || getauxval(AT_BASE)) && (u64)filters_in(OWN_STATUS) <= (u64)others)
		return;
	if (!may_read)
		seccomp_allow_only(NULL, 0);
	seccomp_forbid(SYS_perf_event_open);
	for (size_t i = 0; marks[i] && call_at(i); i++)
		if (marks[i] == FORBIDDEN)
			seccomp_forbid(call_at(i)->number);
}

/* Whether WISP_SECCOMP covers every filter except the container's. */
static bool note_is_whole(long filters)
{
	const struct seccomp_note *note = find_note();

	return note && is_digit(note->after) && note->after == digit_of(filters) &&
	       (note->before == '0' || note->before == digit_of(filters_in(INITS_STATUS)));
}

void inherited_filters_learn(void)
{
	char parents_status[STATUS_PATH_MAX];
	long filters = filters_in(OWN_STATUS), parent;

	if (filters <= 0)
		return;
	if (note_is_whole(filters))
		return seccomp_allow_only(needed_calls, needed_call_count);
	parent = system_status_number(OWN_STATUS, "PPid:");
	if (parent <= 0 || filters_in(INITS_STATUS) == filters)
		return;
	system_status_path(parents_status, parent);
	/* Services are seldom allowed it, and trying it would log a kill at every start. */
	seccomp_forbid(SYS_perf_event_open);
	if ((filters_in(parents_status) != filters && !is_service_manager(parents_status)) ||
	    !try_in_children())
		seccomp_allow_only(linkers_calls, ARRAY_SIZE(linkers_calls));
}
