// SPDX-License-Identifier: MIT
/* USDT probes whose arguments the compiler puts in every kind of place. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>

#define APART __attribute__((noinline))

int counter = -123456;
short table[8] = { 0, -1, -2, -3, -4, -5, -6, -7 };
static const char untouched[3 * 4096] = { [2 * 4096 - 4] = 'a', 'c', 'r', 'o', 's', 's' };

struct node {
	long unused;
	const struct node *next;
	const char *label;
	int weight;
};

APART void widths(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint64_t f)
{
	STAP_PROBE6(forms, widths, a, b, c, d, e, f);
}

APART void places(const long *row, long index)
{
	STAP_PROBE6(forms, places, -7, row[2], row[index], counter, table[5], table[index]);
}

/* Compilers emit these only now and then, so they are spelled out. */
APART void rare(const long *row, long index)
{
	/* clang-format off */
#ifdef __x86_64__
	__asm__ volatile(STAP_PROBE_ASM(forms, rare,
					1@%%ah -8@-8(%%rdi,%%rsi,8) -2@6+table(%%rip)
					-2@table+4(%%rip) -4@$-5 8f@%%xmm0 4@%%ecx)
			 : : "a"(0x1234), "D"(row), "S"(index), "c"(-1L));
#else /* The macro takes no comma between brackets, but the assembler takes its code. */
	__asm__ volatile("adrp x2, table; mov x3, -1; dup v0.2d, x3\n"
			 STAP_PROBE_ASM(forms, rare,
					8@xzr -8@[%0] -8@[%0\054 %1\054 lsl 3]
					-2@[x2\054 :lo12:table+4] -4@-5 8f@v0 4@w3)
			 : : "r"(row), "r"(index) : "x2", "x3", "v0");
#endif
	/* clang-format on */
}

int main(int count, char **words)
{
	static const long row[] = { 10, 11, 12, 13 };
	struct node last = { 0, NULL, "last", -9 }, first = { 0, &last };
	char *text = calloc(100000, 1);

	widths(-count, 255 * count, -300 * count, 65535 * count, -70000 * count, -count);
	places(row, 2 + count);
	rare(row, 2 + count);
	STAP_PROBE1(forms, node, &first);
	STAP_PROBE1(forms, text, untouched + 2 * 4096 - 4);
	STAP_PROBE1(forms, text, 0L);
	STAP_PROBE1(forms, text, 8L);
	STAP_PROBE1(forms, text, memset(text, 'x', 20000));
	STAP_PROBE1(forms, text, memset(text, 'y', 99999));
	return 0;
}
