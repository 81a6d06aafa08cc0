// SPDX-License-Identifier: MIT
#include "ust/system.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "core/shm.h"
#include "ust/arch.h"

#define UID_MAP_BYTES 340  /* ten lines */
#define OVERFLOW_UID 65534 /* how a user without a number here appears */
#define LOCK_TRIES 20

bool system_sealed;

long system_call6(long number, long a, long b, long c, long d, long e, long f)
{
	return system_sealed ? -EPERM : arch_system_call(number, a, b, c, d, e, f);
}

long system_map(void *at, size_t size, int protection, int flags, int fd)
{
	flags |= fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	at = (void *)system_call(mmap, at, size, protection, flags, fd);
	/* A core dump would give every hole memory. */
	if ((long)at > 0 && fd >= 0)
		system_call(madvise, at, size, MADV_DONTDUMP);
	return (long)at;
}

static int open_owned(int at, const char *path, int flags, u32 uid)
{
	struct stat status;
	int fd = system_call(openat, at, path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);

	if (fd >= 0 && (system_call(fstat, fd, &status) || status.st_uid != uid)) {
		system_call(close, fd);
		return -EACCES;
	}
	return fd;
}

static u64 take_number(const char **text)
{
	u64 number = 0;

	for (*text += strspn(*text, " \n"); **text >= '0' && **text <= '9'; ++*text)
		number = number * 10 + (**text - '0');
	return number;
}

/* Each line of the map is: first inside, first outside, count. */
int system_users(struct user *self, struct user *root)
{
	int fd = system_call(openat, AT_FDCWD, "/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
	u32 inside = system_call(geteuid, 0);
	char map[UID_MAP_BYTES] = {};
	const char *at = map;
	int error = -EPERM;

	*self = (struct user){ inside, inside };
	*root = (struct user){ 0, fd < 0 ? 0 : OVERFLOW_UID };
	if (fd < 0)
		return 0;
	system_call(read, fd, map, sizeof(map) - 1);
	system_call(close, fd);
	for (;;) {
		u64 first = take_number(&at), outside = take_number(&at), count = take_number(&at);

		if (!count)
			return error;
		if (!outside)
			root->seen_as = first;
		if (inside - first < count) {
			self->uid = outside + (inside - first);
			error = 0;
		}
	}
}

int system_hold(int fd)
{
	struct stat status = {};

	/* Anyone can lock root's rules, so after a while go on without. */
	for (int try = 0;
	     try < LOCK_TRIES && system_call(flock, fd, LOCK_SH | LOCK_NB) == -EWOULDBLOCK; try++)
		system_call(sched_yield, 0);
	system_call(fstat, fd, &status);
	return status.st_nlink ? 0 : -ENOENT;
}

int system_open(u64 tag, struct user user, const char *name, int flags)
{
	char path[WISP_SHM_PATH_MAX];
	int folder, fd;

	wisp_put_folder(path, tag, user.uid);
	folder = open_owned(AT_FDCWD, path, O_PATH | O_DIRECTORY, user.seen_as);
	if (folder == -ENOENT && flags & O_CREAT) {
		system_call(mkdirat, AT_FDCWD, path, wisp_folder_mode(user.uid));
		folder = open_owned(AT_FDCWD, path, O_PATH | O_DIRECTORY, user.seen_as);
	}
	if (folder < 0)
		return folder;
	fd = open_owned(folder, name, flags, user.seen_as);
	system_call(close, folder);
	return fd;
}

int system_size(int fd, u64 size, u64 backed)
{
	struct rlimit limit = {};
	struct stat status = {};

	system_call(fstat, fd, &status);
	if ((u64)status.st_size >= size)
		return 0;
	/* Going past the limit would raise SIGXFSZ. */
	system_call(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	if (limit.rlim_cur < size)
		return -EFBIG;
	return system_call(fallocate, fd, 0, 0, backed) ?: system_call(ftruncate, fd, size);
}

int system_populate(void *start, size_t size)
{
	uintptr_t page_size = getauxval(AT_PAGESZ);
	uintptr_t page = (uintptr_t)start & -page_size, end = (uintptr_t)start + size;
	long error = system_call(madvise, page, end - page, MADV_POPULATE_WRITE);

	/* Before Linux 5.14, have the kernel touch each page: it gets EFAULT where we would die. */
	if (error == -EINVAL)
		for (error = 0; page < end && error >= 0; page += page_size)
			error = system_call(futex, page, FUTEX_WAKE, 0);
	return error == -EFAULT ? -ENOSPC : min(error, 0);
}
