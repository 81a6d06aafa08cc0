// SPDX-License-Identifier: MIT
/* Functions that ask something of a uprobe on arm64. */
#include <stdio.h>

#define APART __attribute__((noipa))

APART long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, char *j)
{
	return a + b + c + d + e + f + g + h + i + j[0];
}

/* clang-format off */
__asm__(".globl awkward; .type awkward, %function; awkward:\n"
	"	ldr	x1, 2f\n"
	"1:	ldxr	x2, [x0]\n"
	"	add	x2, x2, x1\n"
	"	stxr	w3, x2, [x0]\n"
	"	cbnz	w3, 1b\n"
	"	ret\n"
	".size awkward, . - awkward\n"
	"2:	.quad	5\n");
/* clang-format on */
void awkward(long *counter);

static APART int slow_choice(int number)
{
	return number + 100;
}

static APART int fast_choice(int number)
{
	return number + 200;
}

static int (*choose(unsigned long capabilities))(int)
{
	return capabilities ? fast_choice : slow_choice;
}

int chosen(int) __attribute__((ifunc("choose")));

int main(void)
{
	long sum = many(1, 2, 3, 4, 5, 6, 7, 8, 9, "ten") + chosen(7);

	awkward(&sum);
	printf("%ld\n", sum);
	return 0;
}
