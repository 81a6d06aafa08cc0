/* SPDX-License-Identifier: MIT */
/*
 * The library's only way into the kernel. libc's wrappers would set errno, act on cancellation
 * and run whatever a program has put in their place; these calls return -errno and do none of it.
 */
#ifndef WISP_UST_SYSTEM_H
#define WISP_UST_SYSTEM_H

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "core/port.h"

/* From the end of start-up in a program with WISP_SANDBOXED=1, every call gives -EPERM. */
extern bool system_sealed;

#define READ_WRITE (PROT_READ | PROT_WRITE)

long system_call6(long number, long a, long b, long c, long d, long e, long f);
#define SYSTEM_CALL(name, a, b, c, d, e, f, ...) \
	system_call6(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define system_call(...) SYSTEM_CALL(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* As mmap, of a whole file if @fd is one. Returns the address, or -errno. */
long system_map(void *at, size_t size, int protection, int flags, int fd);

/* The start of a file, as a string. */
int system_read(const char *path, char *text, size_t size);

/* In a user namespace, a user has one number outside, which names folders, and another here. */
struct user {
	u32 uid;
	u32 seen_as;
};

/* Fails if the effective user has no number outside, or must not see into this program. */
int system_users(struct user *self, struct user *root);

/*
 * Opens @name in the user's folder, and makes sure that both are that user's. Gives -EXDEV if
 * /dev/shm is no longer the one that the program started with.
 */
int system_open(u64 tag, struct user user, const char *name, int flags);

/*
 * Takes a shared lock, which lasts as long as a mapping of the file and keeps a leaving daemon
 * from removing it. Gives -ENOENT if one was quicker.
 */
int system_hold(int fd);

/* Sizes a new file, and gives its first @backed bytes memory. */
int system_size(int fd, u64 size, u64 backed);

/*
 * Gives a range of a shared file memory and maps it, in one step. A full /dev/shm is then an
 * error here, and not a SIGBUS later.
 */
int system_populate(void *start, size_t size);

#endif
