// SPDX-License-Identifier: MIT
/*
 * Memory that a program takes from the kernel itself. An allocator's mappings are left out, since
 * its blocks are recorded instead. libc's malloc never reaches these wrappers.
 */
#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <wisp/probe.h>

#include "ust/with/memory/allocator.h"
#include "ust/with/next.h"
#include "ust/with/own_call.h"

WISP_EVENT(libc, mmap, (ptr, addr), (u64, length), (x32, prot), (x32, flags), (s32, fd),
	   (s64, offset), (ptr, ptr));
WISP_EVENT(libc, munmap, (ptr, addr), (u64, length), (s32, ret));
WISP_EVENT(libc, mremap, (ptr, addr), (u64, old_length), (u64, length), (x32, flags), (ptr, ptr));
WISP_EVENT(libc, brk, (ptr, old_end), (ptr, end));
WISP_EVENT(libc, shmat, (s32, id), (u64, length), (ptr, ptr));
WISP_EVENT(libc, shmdt, (ptr, addr), (s32, ret));

static bool called_by_program(const void *caller)
{
	allocator_detect();
	return !allocator_has_code(caller) && !(calls.inside && allocator_may_call_from(caller));
}

EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	void *mapping = NEXT(mmap)(address, length, protection, flags, fd, offset);

	if (called_by_program(CALLER))
		wisp_trace(libc, mmap, address, length, protection, flags, fd, offset, mapping);
	return mapping;
}

EXPORT void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t length)
{
	int result = NEXT(munmap)(address, length);

	if (called_by_program(CALLER))
		wisp_trace(libc, munmap, address, length, result);
	return result;
}

EXPORT void *mremap(void *address, size_t old_length, size_t length, int flags, ...)
{
	void *wanted = NULL, *mapping;
	va_list rest;

	va_start(rest, flags);
	if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		wanted = va_arg(rest, void *);
	va_end(rest);
	mapping = NEXT(mremap)(address, old_length, length, flags, wanted);
	if (called_by_program(CALLER))
		wisp_trace(libc, mremap, address, old_length, length, flags, mapping);
	return mapping;
}

EXPORT void *sbrk(intptr_t change)
{
	char *old_end = NEXT(sbrk)(change);

	if (change && old_end != (void *)-1 && called_by_program(CALLER))
		wisp_trace(libc, brk, old_end, old_end + change);
	return old_end;
}

EXPORT int brk(void *end)
{
	void *old_end = NEXT(sbrk)(0);
	int result = NEXT(brk)(end);

	if (!result && called_by_program(CALLER))
		wisp_trace(libc, brk, old_end, NEXT(sbrk)(0));
	return result;
}

/* Whoever may attach a segment may ask for its size. It is 0 for a bad id, or under seccomp. */
static size_t segment_size(int id)
{
	struct shmid_ds status;

	return own_call(shmctl, id, IPC_STAT, &status) ? 0 : status.shm_segsz;
}

EXPORT void *shmat(int id, const void *address, int flags)
{
	void *mapping = NEXT(shmat)(id, address, flags);

	if (called_by_program(CALLER) && wisp_enabled(libc, shmat))
		wisp_trace(libc, shmat, id, segment_size(id), mapping);
	return mapping;
}

EXPORT int shmdt(const void *address)
{
	int result = NEXT(shmdt)(address);

	if (called_by_program(CALLER))
		wisp_trace(libc, shmdt, address, result);
	return result;
}
