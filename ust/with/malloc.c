// SPDX-License-Identifier: MIT
/*
 * `wisp record --with malloc`: stands in front of the allocator, whichever it is, and of mmap.
 * A block is recorded after it is handed out and before it is taken back, so that one address
 * never seems to have two owners.
 */
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <wisp/probe.h>

/* free is first, because dlsym calls it. */
/* clang-format off */
#define FUNCTIONS(each) \
	each(free) each(malloc) each(calloc) each(realloc) each(memalign) each(aligned_alloc) \
	each(posix_memalign) each(mmap) each(munmap) each(valloc) each(pvalloc)
/* clang-format on */
#include "ust/with/next.h"

WISP_EVENT(libc, malloc, (u64, size), (ptr, ptr));
WISP_EVENT(libc, calloc, (u64, nmemb), (u64, size), (ptr, ptr));
WISP_EVENT(libc, realloc, (ptr, in_ptr), (u64, size), (ptr, ptr));
WISP_EVENT(libc, memalign, (u64, alignment), (u64, size), (ptr, ptr));
WISP_EVENT(libc, free, (ptr, ptr));
WISP_EVENT(libc, mmap, (ptr, addr), (u64, length), (x32, prot), (x32, flags), (s32, fd),
	   (s64, offset), (ptr, ptr));
WISP_EVENT(libc, munmap, (ptr, addr), (u64, length), (s32, ret));

EXPORT void *malloc(size_t size)
{
	void *block = NEXT(malloc)(size);

	wisp_trace(libc, malloc, size, block);
	return block;
}

EXPORT void *calloc(size_t count, size_t size)
{
	void *block = NEXT(calloc)(count, size);

	wisp_trace(libc, calloc, count, size, block);
	return block;
}

EXPORT void *realloc(void *old, size_t size)
{
	void *block = NEXT(realloc)(old, size);

	wisp_trace(libc, realloc, old, size, block);
	return block;
}

EXPORT void free(void *block)
{
	void (*next)(void *) = NEXT(free);

	wisp_trace(libc, free, block);
	if (next)
		next(block);
}

static void *aligned(size_t alignment, size_t size, void *block)
{
	wisp_trace(libc, memalign, alignment, size, block);
	return block;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return aligned(alignment, size, NEXT(memalign)(alignment, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return aligned(alignment, size, NEXT(aligned_alloc)(alignment, size));
}

EXPORT void *valloc(size_t size)
{
	return aligned(getpagesize(), size, NEXT(valloc)(size));
}

EXPORT void *pvalloc(size_t size)
{
	return aligned(getpagesize(), size, NEXT(pvalloc)(size));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int error = NEXT(posix_memalign)(block, alignment, size);

	aligned(alignment, size, error ? NULL : *block);
	return error;
}

EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	void *mapping = NEXT(mmap)(address, length, protection, flags, fd, offset);

	wisp_trace(libc, mmap, address, length, protection, flags, fd, offset, mapping);
	return mapping;
}

EXPORT void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

/* The one exception to the order above: the event carries the result. */
EXPORT int munmap(void *address, size_t length)
{
	int result = NEXT(munmap)(address, length);

	wisp_trace(libc, munmap, address, length, result);
	return result;
}
