/* SPDX-License-Identifier: MIT */
/* Lets a test attach to a program before it does its work. */
#include <stdio.h>

static inline int gate(void)
{
	puts("ready");
	fflush(stdout);
	return getchar() != EOF;
}
