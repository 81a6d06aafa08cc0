// SPDX-License-Identifier: MIT
#include "common/base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <unistd.h>

static void *must(void *memory)
{
	if (!memory) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		abort();
	}
	return memory;
}

void *zalloc(size_t size)
{
	return must(calloc(1, size ?: 1));
}

void *zalloc_aligned(size_t alignment, size_t size)
{
	return memset(must(aligned_alloc(alignment, round_up(size ?: 1, alignment))), 0, size);
}

void *resize(void *array, size_t count, size_t size)
{
	return must(reallocarray(array, count ?: 1, size));
}

void *copy_of(const void *bytes, size_t size)
{
	return size ? memcpy(must(malloc(size)), bytes, size) : zalloc(0);
}

char *string_copy(const char *string)
{
	return string ? must(strdup(string)) : NULL;
}

char *string_printf(const char *format, ...)
{
	va_list arguments;
	char *string;

	va_start(arguments, format);
	if (vasprintf(&string, format, arguments) < 0)
		string = NULL;
	va_end(arguments);
	return must(string);
}

/* The capacity is not stored: it is the count, rounded up to a power of two. */
void *vector_make_room(void *items, size_t count, size_t size)
{
	size_t room = count ? 2 * count : 1;

	/* One that serves as a stack passes the same sizes again and again. */
	return malloc_usable_size(items) / size < room ? resize(items, room, size) : items;
}

void cleanup_free(void *pointer)
{
	void *memory;

	memcpy(&memory, pointer, sizeof(memory));
	free(memory);
}

void cleanup_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}
