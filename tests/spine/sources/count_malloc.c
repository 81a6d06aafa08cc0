// SPDX-License-Identifier: MIT
/* An independent count: preloaded behind wisp's helper, it writes a line for each call. */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOG 100 /* a descriptor that the test has opened */

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void __libc_free(void *block);

static void *note(const char *name, void *block)
{
	char line[64];
	int length = snprintf(line, sizeof(line), "libc:%s %zu\n", name, (size_t)block);

	syscall(SYS_write, LOG, line, length);
	return block;
}

void *malloc(size_t size)
{
	return note("malloc", __libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	return note("calloc", __libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
	return note("realloc", __libc_realloc(old, size));
}

void free(void *block)
{
	__libc_free(note("free", block));
}
