// SPDX-License-Identifier: MIT
#include "ust/locked.h"

#include <sys/resource.h>

#include "ust/arena.h"
#include "ust/buffer.h"
#include "ust/seccomp.h"

#define MAPS "/proc/self/maps"

struct mapped_range {
	u64 start, size;
};

static u64 take_address(const char **text)
{
	u64 address = 0;

	for (; **text && **text != '-' && **text != ' '; ++*text)
		address = address << 4 | (**text <= '9' ? **text - '0' : **text - 'a' + 10);
	*text += **text == '-';
	return address;
}

/* Reads a line of MAPS, and says whether the mapping is the library's. */
static bool is_ours(const char *line, struct mapped_range *range)
{
	range->start = take_address(&line);
	range->size = take_address(&line) - range->start;
	return strstr(line, " " WISP_SHM_ROOT "/wisp-") || arena_holds((void *)range->start) ||
	       buffer_holds((void *)range->start);
}

static bool unlock_if_ours(const char *line, void *unused)
{
	struct mapped_range range;

	if (is_ours(line, &range))
		system_call(munlock, range.start, range.size);
	return false;
}

void locked_release_ours(void)
{
	system_find_line(MAPS, unlock_if_ours, NULL);
	buffer_renew_blanks();
}

static bool add_if_theirs(const char *line, void *total)
{
	struct mapped_range range;

	if (!is_ours(line, &range))
		*(u64 *)total += range.size;
	return false;
}

/* As in mlockall(), it is no failure that a range cannot be filled. */
static bool lock_if_theirs(const char *line, void *on_fault)
{
	struct mapped_range range;

	if (is_ours(line, &range))
		return false;
	if (*(bool *)on_fault)
		system_call(mlock2, range.start, range.size, MLOCK_ONFAULT);
	else
		system_call(mlock, range.start, range.size);
	return false;
}

bool locked_lock_theirs(bool on_fault)
{
	struct rlimit limit;
	u64 total = 0;

	return !system_call(prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit) &&
	       system_find_line(MAPS, add_if_theirs, &total) == -ENODATA &&
	       total <= limit.rlim_cur && seccomp_allows(&(struct syscall){ SYS_mlock }) &&
	       system_find_line(MAPS, lock_if_theirs, &on_fault) == -ENODATA;
}
