// SPDX-License-Identifier: MIT
/* A program with its own malloc, which the linker prefers to any preloaded one. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

void *malloc(size_t size)
{
	return mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void free(void *block)
{
}

int main(void)
{
	return puts(strdup("done")) < 0;
}
