// SPDX-License-Identifier: MIT
/* Passes each argument to a function and to a system call, which refuses a length of 0. */
#include <stdlib.h>
#include <sys/mman.h>

__attribute__((noipa)) void unmap(unsigned long address, size_t length)
{
	munmap((void *)address, length);
}

int main(int count, char **arguments)
{
	for (int i = 1; i < count; i++)
		unmap(strtoul(arguments[i], NULL, 0), 0);
	return 0;
}
