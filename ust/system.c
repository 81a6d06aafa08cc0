// SPDX-License-Identifier: MIT
#include "ust/system.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "core/shm.h"
#include "ust/arch.h"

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

int system_open(u64 tag, u32 uid, const char *name, int flags)
{
	char path[WISP_SHM_PATH_MAX];
	int folder, fd;

	wisp_put_folder(path, tag, uid);
	folder = open_owned(AT_FDCWD, path, O_PATH | O_DIRECTORY, uid);
	if (folder == -ENOENT && flags & O_CREAT) {
		system_call(mkdirat, AT_FDCWD, path, wisp_folder_mode(uid));
		folder = open_owned(AT_FDCWD, path, O_PATH | O_DIRECTORY, uid);
	}
	if (folder < 0)
		return folder;
	fd = open_owned(folder, name, flags, uid);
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
