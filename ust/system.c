// SPDX-License-Identifier: MIT
#include "ust/system.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/fetch.h"
#include "core/shm.h"
#include "ust/seccomp.h"
#include "ust/with/own_call.h"

#define UID_MAP_BYTES 340  /* ten lines */
#define OVERFLOW_UID 65534 /* how a user without a number here appears */
#define LOCK_TRIES 20
#define ERRNO_MAX 4095
#define PAGE_MIN 4096UL
#define UNLIKELY_WORD 0x77697370

static bool could_close(void)
{
	return seccomp_allows(&(struct syscall){ SYS_close, { STDERR_FILENO + 1 } });
}

long system_call6(long number, long a, long b, long c, long d, long e, long f)
{
	if ((number == SYS_openat || number == SYS_perf_event_open) && !could_close())
		return -EPERM;
	return seccomp_call(&(struct syscall){ number, { a, b, c, d, e, f } });
}

long wisp_helper_call(long number, long a, long b, long c, long d, long e, long f)
{
	return system_call6(number, a, b, c, d, e, f);
}

long with_errno(long result)
{
	if ((unsigned long)result < -(unsigned long)ERRNO_MAX)
		return result;
	errno = -result;
	return -1;
}

/* Waiting for no time makes the kernel read a word of each page. */
bool system_can_read(const void *start, size_t size)
{
	uintptr_t end = (uintptr_t)start + size;
	struct timespec no_time = {};

	for (uintptr_t page = (uintptr_t)start & -PAGE_MIN; start && page < end; page += PAGE_MIN)
		if (system_call(futex, page, FUTEX_WAIT_PRIVATE, UNLIKELY_WORD, &no_time) ==
		    -EFAULT)
			return false;
	return start && end >= (uintptr_t)start;
}

static long status_of(int fd, struct stat *status)
{
	return system_call(newfstatat, fd, "", status, AT_EMPTY_PATH);
}

/* A core dump would give every hole memory, and the limit on locked memory is the program's. */
static void keep_sparse(long at, size_t size)
{
	system_call(madvise, at, size, MADV_DONTDUMP);
	system_call(munlock, at, size);
}

long system_map(void *at, size_t size, int protection, int flags, int fd)
{
	flags |= fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	at = (void *)system_call(mmap, at, size, protection, flags, fd);
	if ((long)at > 0 && fd >= 0)
		keep_sparse((long)at, size);
	return (long)at;
}

/*
 * After mlockall(MCL_FUTURE), a new mapping counts against the limit on locked memory, however
 * briefly. One that is unlocked can then grow freely.
 */
long system_map_unlocked(size_t size, int protection, int fd)
{
	long seed = system_map(NULL, size, protection, 0, fd), grown;

	if (seed >= 0 && fd < 0)
		system_call(munlock, seed, size);
	if (seed != -EAGAIN)
		return seed;
	seed = system_map(NULL, PAGE_MIN, protection, 0, fd);
	if (seed < 0)
		return seed;
	system_call(munlock, seed, PAGE_MIN);
	grown = system_call(mremap, seed, PAGE_MIN, size, MREMAP_MAYMOVE);
	if (grown < 0)
		system_call(munmap, seed, PAGE_MIN);
	return grown;
}

long system_map_part(int fd, u64 offset, size_t size)
{
	u64 lead = offset % getauxval(AT_PAGESZ);
	long at = system_call(mmap, NULL, lead + size, READ_WRITE, MAP_SHARED, fd, offset - lead);

	if (at < 0)
		return at;
	keep_sparse(at, lead + size);
	return at + lead;
}

void system_unmap_part(void *start, size_t size)
{
	u64 lead = (uintptr_t)start % getauxval(AT_PAGESZ);

	system_call(munmap, (u8 *)start - lead, lead + size);
}

int system_read(const char *path, char *text, size_t size)
{
	int fd = system_call(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fd;
	text[max(system_call(read, fd, text, size - 1), 0)] = '\0';
	system_call(close, fd);
	return 0;
}

int system_find_byte(const char *path, bool (*is_it)(char byte, void *data), void *data)
{
	int fd = system_call(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	bool found = false;
	char piece[256];
	long length;

	if (fd < 0)
		return fd;
	while (!found && (length = system_call(read, fd, piece, sizeof(piece))) > 0)
		for (const char *at = piece; at < piece + length && !found; at++)
			found = is_it(*at, data);
	system_call(close, fd);
	return found ? 0 : min(length, 0) ?: -ENODATA;
}

struct line_search {
	bool (*is_it)(const char *line, void *data);
	void *data;
	size_t used;
	char line[SYSTEM_LINE_MAX];
};

static bool ends_wanted_line(char byte, void *opaque)
{
	struct line_search *search = opaque;

	if (byte == '\n') {
		search->line[search->used] = '\0';
		search->used = 0;
		return search->is_it(search->line, search->data);
	}
	if (search->used < sizeof(search->line) - 1)
		search->line[search->used++] = byte;
	return false;
}

int system_find_line(const char *path, bool (*is_it)(const char *line, void *data), void *data)
{
	return system_find_byte(path, ends_wanted_line, &(struct line_search){ is_it, data });
}

struct status_query {
	const char *key;
	char *value;
	size_t size;
};

static bool answers(const char *line, void *opaque)
{
	const struct status_query *query = opaque;
	size_t length = strlen(query->key);

	if (strncmp(line, query->key, length))
		return false;
	line += length + (line[length] == '\t');
	*(char *)mempcpy(query->value, line, strnlen(line, query->size - 1)) = '\0';
	return true;
}

int system_status(const char *path, const char *key, char *value, size_t size)
{
	return system_find_line(path, answers, &(struct status_query){ key, value, size });
}

long system_status_number(const char *path, const char *key)
{
	char value[sizeof("4294967295")];
	const char *at = value;

	return system_status(path, key, value, sizeof(value)) ?: (long)wisp_take_number(&at);
}

const char *system_status_path(char path[STATUS_PATH_MAX], u32 pid)
{
	wisp_put_string(wisp_put_number(wisp_put_string(path, "/proc/"), pid, 10), "/status");
	return path;
}

static __noinline int ids_in_status(const char *key, u32 ids[3])
{
	char line[3 * sizeof("4294967295")];
	const char *at = line;
	int error = system_status("/proc/thread-self/status", key, line, sizeof(line));

	for (int i = 0; i < 3 && !error; i++)
		ids[i] = wisp_take_number(&at);
	return error;
}

void system_report_present(void)
{
	char name[WISP_COMM_SIZE];

	if (!system_call(prctl, PR_GET_NAME, name))
		system_call(prctl, PR_SET_NAME, name);
}

int system_uids(u32 ids[3])
{
	return system_call(getresuid, ids, ids + 1, ids + 2) ? ids_in_status("Uid:", ids) : 0;
}

int system_gids(u32 ids[3])
{
	return system_call(getresgid, ids, ids + 1, ids + 2) ? ids_in_status("Gid:", ids) : 0;
}

/* Each line of the map is: first inside, first outside, count. */
int system_users(struct mapped_user *self, struct mapped_user *root)
{
	char map[UID_MAP_BYTES];
	const char *at = map;
	int error = -EPERM;
	u32 ids[3], inside;

	if (system_uids(ids))
		return -EPERM;
	inside = ids[1];
	*self = (struct mapped_user){ inside, inside };
	*root = (struct mapped_user){ 0, 0 };
	/* Its user could read and write the rings of a program that has more rights than they. */
	if (getauxval(AT_SECURE) && inside && inside == ids[0])
		return -EPERM;
	if (system_read("/proc/self/uid_map", map, sizeof(map)))
		return 0;
	root->seen_as = OVERFLOW_UID;
	for (;;) {
		u64 first = wisp_take_number(&at), outside = wisp_take_number(&at);
		u64 count = wisp_take_number(&at);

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

bool system_user_may_be(struct mapped_user user)
{
	u32 ids[3];

	return !system_uids(ids) && ids[1] == user.seen_as && ids[1] != OVERFLOW_UID &&
	       !getauxval(AT_SECURE);
}

int system_hold(int fd)
{
	struct stat status = {};

	/* Anyone can lock root's rules, so after a while go on without. */
	for (int try = 0;
	     try < LOCK_TRIES && system_call(flock, fd, LOCK_SH | LOCK_NB) == -EWOULDBLOCK; try++)
		system_call(sched_yield, 0);
	status_of(fd, &status);
	return status.st_nlink ? 0 : -ENOENT;
}

/* After a chroot or a mount, the same path leads to files that no daemon sees. */
static int check_place(struct stat *status)
{
	static u64 first_device;
	int error = system_call(newfstatat, AT_FDCWD, WISP_SHM_ROOT, status, 0);
	u64 known = 0;

	if (error)
		return error == -EPERM ? error : -EXDEV;
	compare_and_swap(&first_device, &known, status->st_dev);
	return known && known != status->st_dev ? -EXDEV : 0;
}

static int check_owner(const char *path, struct stat *status, mode_t type, u32 uid)
{
	int error = system_call(newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);

	return error ?: (status->st_mode & S_IFMT) == type && status->st_uid == uid ? 0 : -EACCES;
}

/*
 * By path, since the program may have only one descriptor to spare. /dev/shm is sticky, so nobody
 * else can put another folder in the place of the one that was checked.
 */
int system_open(u64 tag, struct mapped_user user, const char *name, int flags)
{
	char path[WISP_SHM_PATH_MAX], *end = wisp_put_folder(path, tag, user.uid);
	struct stat status;
	int error = check_place(&status) ?: check_owner(path, &status, S_IFDIR, user.seen_as), fd;

	if (error == -ENOENT && flags & O_CREAT) {
		system_call(mkdirat, AT_FDCWD, path, wisp_folder_mode(user.uid));
		error = check_owner(path, &status, S_IFDIR, user.seen_as);
	}
	/* Here and below, the program's umask may have taken the user's own rights away. */
	if (!error && flags & O_CREAT && ~status.st_mode & S_IRWXU)
		system_call(fchmodat, AT_FDCWD, path, wisp_folder_mode(user.uid));
	wisp_put_string(wisp_put_string(end, "/"), name);
	if (!error && !(flags & O_CREAT))
		error = check_owner(path, &status, S_IFREG, user.seen_as);
	if (error)
		return error;
	fd = system_call(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
	if (fd >= 0 && (status_of(fd, &status) || status.st_uid != user.seen_as)) {
		system_call(close, fd);
		return -EACCES;
	}
	if (fd >= 0 && flags & O_CREAT && ~status.st_mode & 0600)
		system_call(fchmod, fd, 0600);
	return fd;
}

bool system_has_size(int fd, u64 size)
{
	struct stat status;

	return !status_of(fd, &status) && (u64)status.st_size >= size;
}

int system_size(int fd, u64 size, u64 backed)
{
	struct rlimit limit = {};

	if (system_has_size(fd, size))
		return 0;
	/* Going past the limit would raise SIGXFSZ. */
	if (system_call(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit))
		return -EPERM;
	if (limit.rlim_cur < size)
		return -EFBIG;
	return system_call(fallocate, fd, 0, 0, backed) ?: system_call(ftruncate, fd, size);
}

/* Makes the kernel read the page: it gets EFAULT where this process would get SIGBUS. */
static long touch(uintptr_t page)
{
	long error = system_call(futex, page, FUTEX_WAKE, 0);
	struct stat status;

	if (error != -EPERM)
		return error;
	/* If futex is forbidden, pass the page as a path, relative to an invalid descriptor. */
	error = system_call(newfstatat, -1, page, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT);
	return error == -EFAULT || error == -EPERM ? error : 0;
}

static int populate(void *start, size_t size, int advice)
{
	uintptr_t page_size = getauxval(AT_PAGESZ);
	uintptr_t page = (uintptr_t)start & -page_size, end = (uintptr_t)start + size;
	long error = system_call(madvise, page, end - page, advice);

	/* Before Linux 5.14, or under a filter. */
	if (error == -EINVAL || error == -EPERM)
		for (error = 0; page < end && error >= 0; page += page_size)
			error = touch(page);
	return error == -EFAULT ? -ENOSPC : min(error, 0);
}

int system_populate(void *start, size_t size)
{
	return populate(start, size, MADV_POPULATE_WRITE);
}

/* A read fault maps its neighbours too, and shared memory needs no second fault to be written. */
int system_map_present(void *start, size_t size)
{
	return populate(start, size, MADV_POPULATE_READ);
}
