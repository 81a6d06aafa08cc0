// SPDX-License-Identifier: MIT
/* A program, or its library, in which one function and one probe are hit once. */
#include <sys/sdt.h>
#include <time.h>

#include "gate.h"

void in_library(void);

#ifdef LIBRARY
void in_library(void)
{
	/* Long enough to be sampled. */
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;)
		for (volatile int i = 0; i < 100000; i++)
			;
	DTRACE_PROBE(replaced, library);
}
#else
__attribute__((noinline)) void in_program(void)
{
	in_library();
	DTRACE_PROBE(replaced, program);
}

int main(void)
{
	gate();
	in_program();
	return 0;
}
#endif
