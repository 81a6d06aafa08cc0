// SPDX-License-Identifier: MIT
/*
 * `wisp record --with malloc`: stands in front of the allocator, whichever it is. These are the
 * functions that every libc has; memory/ has those of other allocators, and mappings.
 */
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "ust/with/memory/events.h"
#include "ust/with/next.h"

/* A call that is not recorded is a tail call, which leaves no frame in a sanitizer's stacks. */
#define PASS_ON(next, ...)                                \
	({                                                \
		__auto_type function = next;              \
		__typeof__(function(__VA_ARGS__)) result; \
                                                          \
		if (!call_begin(CALLER))                  \
			return function(__VA_ARGS__);     \
		result = function(__VA_ARGS__);           \
		call_end();                               \
		result;                                   \
	})

EXPORT void *malloc(size_t size)
{
	return record_malloc(size, PASS_ON(NEXT(malloc), size));
}

EXPORT void *calloc(size_t count, size_t size)
{
	return record_calloc(count, size, PASS_ON(NEXT(calloc), count, size));
}

EXPORT void *realloc(void *old, size_t size)
{
	return record_realloc(old, size, PASS_ON(NEXT(realloc), old, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return record_memalign(alignment, size, PASS_ON(NEXT(memalign), alignment, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return record_memalign(alignment, size, PASS_ON(NEXT(aligned_alloc), alignment, size));
}

EXPORT void *valloc(size_t size)
{
	return record_memalign(getpagesize(), size, PASS_ON(NEXT(valloc), size));
}

EXPORT void *pvalloc(size_t size)
{
	return record_memalign(getpagesize(), size, PASS_ON(NEXT(pvalloc), size));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int error = PASS_ON(NEXT(posix_memalign), block, alignment, size);

	record_memalign(alignment, size, error ? NULL : *block);
	return error;
}

static __always_inline void release(void (*next)(void *), void *block, const void *caller)
{
	if (!call_begin(caller)) {
		next(block);
		return;
	}
	record_free(block);
	next(block);
	call_end();
}

EXPORT void free(void *block)
{
	release(NEXT(free), block, CALLER);
}

/* glibc's second names for its own allocator, which a program's wrappers call. musl has none. */
EXPORT void *__libc_malloc(size_t size);
EXPORT void *__libc_calloc(size_t count, size_t size);
EXPORT void *__libc_realloc(void *old, size_t size);
EXPORT void *__libc_memalign(size_t alignment, size_t size);
EXPORT void __libc_free(void *block);

#define NEXT_OF_LIBC(name) (NEXT(__libc_##name) ?: NEXT(name))

void *__libc_malloc(size_t size)
{
	return record_malloc(size, PASS_ON(NEXT_OF_LIBC(malloc), size));
}

void *__libc_calloc(size_t count, size_t size)
{
	return record_calloc(count, size, PASS_ON(NEXT_OF_LIBC(calloc), count, size));
}

void *__libc_realloc(void *old, size_t size)
{
	return record_realloc(old, size, PASS_ON(NEXT_OF_LIBC(realloc), old, size));
}

void *__libc_memalign(size_t alignment, size_t size)
{
	return record_memalign(alignment, size, PASS_ON(NEXT_OF_LIBC(memalign), alignment, size));
}

void __libc_free(void *block)
{
	release(NEXT_OF_LIBC(free), block, CALLER);
}
