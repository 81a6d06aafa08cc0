// SPDX-License-Identifier: MIT
/*
 * All these functions take up to six integers or pointers, and return one or nothing. Those travel
 * in the same registers whatever their types, so one prototype serves for all.
 */
#include "ust/with/memory/extensions.h"

#include <unistd.h>

#include "ust/with/linker/redirect.h"
#include "ust/with/memory/events.h"

#define PARAMETERS size_t a, size_t b, size_t c, size_t d, size_t e, size_t f
#define CALL_NEXT(name) ((extension *)next_##name)(a, b, c, d, e, f)

typedef void *extension(PARAMETERS);
typedef bool block_visitor(void *heap, void *area, void *block, size_t size, void *data);

static bool (*visit_heap)(size_t heap, bool each_block, block_visitor *visitor, void *data);

/* These are apart so that an event has one site here, however many rows there are. */
static __noinline void saw_malloc(void *block, size_t size)
{
	record_malloc(size, block);
}

static __noinline void saw_calloc(void *block, size_t count, size_t size)
{
	record_calloc(count, size, block);
}

static __noinline void saw_realloc(void *block, size_t old, size_t size)
{
	record_realloc((void *)old, size, block);
}

static __noinline void saw_memalign(void *block, size_t alignment, size_t size)
{
	record_memalign(alignment, size, block);
}

static __noinline void saw_free(size_t block)
{
	record_free((void *)block);
}

static size_t product(size_t count, size_t size)
{
	return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

static bool failed(void *result)
{
	return (int)(uintptr_t)result;
}

static void saw_string(char *copy)
{
	if (copy)
		saw_malloc(copy, strlen(copy) + 1);
}

static void saw_wide_string(u16 *copy)
{
	size_t length = 0;

	while (copy && copy[length++])
		;
	saw_malloc(copy, length * sizeof(*copy));
}

/* It frees the old block even when it fails. */
static void saw_reallocf(void *block, size_t old, size_t size)
{
	saw_realloc(block, old, size);
	if (!block && size)
		saw_free(old);
}

/* It resizes in place, to between @least and @extra more, and returns the room that there is. */
static void saw_xallocx(size_t room, size_t block, size_t least, size_t extra)
{
	saw_realloc(room < least ? NULL : (void *)block, block,
		    room < least ? least : least + min(extra, room - least));
}

static bool saw_block_destroyed(void *heap, void *area, void *block, size_t size, void *data)
{
	if (block)
		saw_free((size_t)block);
	return true;
}

#define as_malloc(size) saw_malloc(result, size)
#define as_calloc(count, size) saw_calloc(result, count, size)
#define as_realloc(old, size) saw_realloc(result, old, size)
#define as_reallocf(old, size) saw_reallocf(result, old, size)
#define as_xallocx(block, least, extra) saw_xallocx((size_t)result, block, least, extra)
#define as_memalign(alignment, size) saw_memalign(result, alignment, size)
#define as_valloc(size) saw_memalign(result, getpagesize(), size)
#define as_posix_memalign(place, alignment, size) \
	saw_memalign(failed(result) ? NULL : *(void **)place, alignment, size)
#define as_strdup() saw_string(result)
#define as_wcsdup() saw_wide_string(result)
#define as_realpath(buffer) saw_string(buffer ? NULL : result)
#define as_dupenv(place) saw_string(failed(result) ? NULL : *(char **)place)

#define AROUND(name, before, after)     \
	void *result;                   \
                                        \
	if (!call_begin(CALLER))        \
		return CALL_NEXT(name); \
	before;                         \
	result = CALL_NEXT(name);       \
	call_end();                     \
	after;                          \
	return result

#define GET(name, record) AROUND(name, , record)
/* Its first argument is the heap, so the others move up before they are recorded. */
#define GET_IN_HEAP(name, record) AROUND(name, , a = b; b = c; c = d; record)
#define FREE(name, block) AROUND(name, saw_free(block), )
#define DESTROY(name, heap) \
	AROUND(name, if (heap && visit_heap) visit_heap(heap, true, saw_block_destroyed, NULL), )

/* Its first argument says where the program keeps the block, and it returns an error. */
#define MOVE_AT(name, size)                \
	size_t old = a ? *(size_t *)a : 0; \
	AROUND(name, , saw_realloc(failed(result) ? NULL : *(void **)a, old, size))

/*
 * It may throw, or call a new-handler, whose own calls are the program's. So nothing is held back
 * while it runs, and it is recorded unless a call that it made has recorded the same block.
 */
#define NEW(name, record)               \
	void *result;                   \
                                        \
	calls.last_block = NO_BLOCK;    \
	result = CALL_NEXT(name);       \
	if (result != calls.last_block) \
		record;                 \
	return result

#define ROW(kind, name, what)                  \
	static void *next_##name;              \
	static void *traced_##name(PARAMETERS) \
	{                                      \
		kind(name, what);              \
	}
#include "ust/with/memory/extension_table.h"
#undef ROW

static const struct redirection redirections[] = {
#define ROW(kind, name, what) { #name, traced_##name, &next_##name },
#include "ust/with/memory/extension_table.h"
};

bool extensions_redirect(const struct link_map *library)
{
	visit_heap = visit_heap ?: file_function(library, "mi_heap_visit_blocks");
	return redirect(library, redirections, ARRAY_SIZE(redirections));
}
