// SPDX-License-Identifier: MIT
/*
 * `wisp record --with malloc`: wraps the allocator, whichever it is. These are the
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

/* Defines the five functions that glibc also exports with a prefix. */
#define ALLOCATOR(prefix, next)                                                                    \
	EXPORT void *prefix##malloc(size_t size)                                                   \
	{                                                                                          \
		return record_malloc(size, PASS_ON(next(malloc), size));                           \
	}                                                                                          \
	EXPORT void *prefix##calloc(size_t count, size_t size)                                     \
	{                                                                                          \
		return record_calloc(count, size, PASS_ON(next(calloc), count, size));             \
	}                                                                                          \
	EXPORT void *prefix##realloc(void *old, size_t size)                                       \
	{                                                                                          \
		return record_realloc(old, size, PASS_ON(next(realloc), old, size));               \
	}                                                                                          \
	EXPORT void *prefix##memalign(size_t alignment, size_t size)                               \
	{                                                                                          \
		return record_memalign(alignment, size, PASS_ON(next(memalign), alignment, size)); \
	}                                                                                          \
	EXPORT void prefix##free(void *block)                                                      \
	{                                                                                          \
		release(next(free), block, CALLER);                                                \
	}

ALLOCATOR(, NEXT)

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

/* glibc's second names for its own allocator, which a program's wrappers call. musl has none. */
EXPORT void *__libc_malloc(size_t size);
EXPORT void *__libc_calloc(size_t count, size_t size);
EXPORT void *__libc_realloc(void *old, size_t size);
EXPORT void *__libc_memalign(size_t alignment, size_t size);
EXPORT void __libc_free(void *block);

#define NEXT_OF_LIBC(name) (NEXT(__libc_##name) ?: NEXT(name))
ALLOCATOR(__libc_, NEXT_OF_LIBC)
