// SPDX-License-Identifier: MIT
/* A tail call on each condition that arm64 has. Each call's result is printed. */
#include <stdio.h>

/* clang-format off */
#define FUNCTION(name, code) \
	__asm__(".text; .type " #name ", %function; " #name ":" code "; .size " #name ", . - " #name); \
	long name(long, long);
#define JUMPER(name, jump) FUNCTION(on_##name, "cmp x0, x1; " jump " one; mov x0, 0; ret")
#define SHOW(name, jump) printf("on_" #name " %ld\n", on_##name(pairs[i][0], pairs[i][1]));
#define JUMPS(X) \
	X(eq, "b.eq") X(ne, "b.ne") X(cs, "b.cs") X(cc, "b.cc") X(mi, "b.mi") X(pl, "b.pl") \
	X(vs, "b.vs") X(vc, "b.vc") X(hi, "b.hi") X(ls, "b.ls") X(ge, "b.ge") X(lt, "b.lt") \
	X(gt, "b.gt") X(le, "b.le") X(zero, "cbz x0,") X(low_zero, "cbz w0,") X(some, "cbnz x0,") \
	X(clear, "tbz x0, 1,") X(set, "tbnz x0, 32,")

FUNCTION(one, "mov x0, 1; ret")
JUMPS(JUMPER)

static const long pairs[][2] = {
	{ 1, 1 }, { 0, 2 }, { 2, 1 }, { -1, 1 }, { 1L << 32, -1 }, { -0x7fffffffffffffff, 5 },
};
/* clang-format on */

int main(void)
{
	for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++) {
		JUMPS(SHOW)
	}
	return 0;
}
