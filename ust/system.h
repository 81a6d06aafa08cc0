/* SPDX-License-Identifier: MIT */
/*
 * All of the library's system calls. libc's wrappers would set errno, act as cancellation points
 * and run whatever the program has interposed; these return -errno and do none of that. Any of them
 * gives -EPERM, without entering the kernel, if a seccomp filter might forbid it.
 */
#ifndef WISP_UST_SYSTEM_H
#define WISP_UST_SYSTEM_H

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "core/port.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

long system_call6(long number, long a, long b, long c, long d, long e, long f);
#define SYSTEM_CALL(through, name, a, b, c, d, e, f, ...) \
	through(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define system_call(...) SYSTEM_CALL(system_call6, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* Turns -errno into -1 and errno, as libc's wrappers do. */
long with_errno(long result);

/* Whether the range is readable. If seccomp forbids the check, all but NULL is assumed to be. */
bool system_can_read(const void *start, size_t size);

/* As mmap, of a whole file if @fd is one. Returns the address, or -errno. */
long system_map(void *at, size_t size, int protection, int flags, int fd);

/* The same, anywhere, and outside the memory that the program has locked. */
long system_map_unlocked(size_t size, int protection, int fd);

/* For any range of a shared file, whatever the size of a page. Returns the address of @offset. */
long system_map_part(int fd, u64 offset, size_t size);
void system_unmap_part(void *start, size_t size);

/* The start of a file, as a string. */
int system_read(const char *path, char *text, size_t size);

#define SYSTEM_LINE_MAX 128

/* Passes each byte to @is_it until that returns true. Gives -ENODATA if it never does. */
int system_find_byte(const char *path, bool (*is_it)(char byte, void *data), void *data);
/* The same with the start of each line. */
int system_find_line(const char *path, bool (*is_it)(const char *line, void *data), void *data);

/* The start of what follows @key, on its line of a file such as /proc/self/status; or -ENODATA. */
int system_status(const char *path, const char *key, char *value, size_t size);
/* The same for a number. Returns it, or -errno. */
long system_status_number(const char *path, const char *key);

#define STATUS_PATH_MAX sizeof("/proc/4294967295/status")
const char *system_status_path(char path[STATUS_PATH_MAX], u32 pid); /* returns @path */

/*
 * A program that cannot reach /dev/shm, or find its ancestors, has no means to report that. So the
 * programs that do record report instead, by a method that crosses every namespace: they set their
 * name to what it already is, which the daemon sees through perf (see untraced.h).
 */
void system_report_present(void);

/* The real, effective and saved ones. */
int system_uids(u32 ids[3]);
int system_gids(u32 ids[3]);

/* In a user namespace, a user has one number outside, which names folders, and another here. */
struct mapped_user {
	u32 uid;
	u32 seen_as;
};

/* Fails if the effective user has no number outside, or must not see into this program. */
int system_users(struct mapped_user *self, struct mapped_user *root);

/*
 * A quick test that reads no map. If system_open() then finds that @user's folder is the effective
 * user's, system_users() would give @user.
 */
bool system_user_may_be(struct mapped_user user);

/*
 * Opens @name in the user's folder, and makes sure that both are that user's. Gives -EXDEV if
 * /dev/shm is no longer the one that the program started with.
 */
int system_open(u64 tag, struct mapped_user user, const char *name, int flags);

/*
 * Takes a shared lock, which lasts as long as a mapping of the file and keeps a leaving daemon
 * from removing it. Gives -ENOENT if the file has been removed already.
 */
int system_hold(int fd);

bool system_has_size(int fd, u64 size);

/* Sizes a new file, and gives its first @backed bytes memory. */
int system_size(int fd, u64 size, u64 backed);

/*
 * Gives a range of a shared file memory and maps it, in one step. A full /dev/shm is then an
 * error here, and not a SIGBUS later.
 */
int system_populate(void *start, size_t size);
/* The same, and much faster if the range has memory already. */
int system_map_present(void *start, size_t size);

#endif
