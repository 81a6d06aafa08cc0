// SPDX-License-Identifier: MIT
/* Functions for x86-64 that no compiler would write. */
#include <stdio.h>

#define FUNCTION(name, code)                                                           \
	__asm__(".text; .globl " #name "; .type " #name ", @function; " #name ":" code \
		"; .size " #name ", . - " #name);                                      \
	long name(long, long)
#define JUMPER(condition) \
	FUNCTION(on_##condition, "cmp %rsi, %rdi; j" #condition " one; xor %eax, %eax; ret")
#define CONDITIONS(X) \
	X(o);         \
	X(no);        \
	X(b);         \
	X(ae);        \
	X(e);         \
	X(ne);        \
	X(be);        \
	X(a);         \
	X(s);         \
	X(ns);        \
	X(p);         \
	X(np);        \
	X(l);         \
	X(ge);        \
	X(le);        \
	X(g)
#define SHOW(condition) printf("on_" #condition " %ld\n", on_##condition(pairs[i][0], pairs[i][1]))

FUNCTION(one, "mov $1, %eax; ret");
CONDITIONS(JUMPER);
FUNCTION(with_data, "movzbl 1f(%rip), %eax; jmp 2f; 1: .byte 0xc3; 2: ret");
FUNCTION(with_table, "lea 1f(%rip), %rax; movslq (%rax, %rdi, 4), %rdx; add %rdx, %rax; jmp *%rax;"
		     "1: .long 2f - 1b; .skip 0xc3 - 4, 0x90; 2: mov $1, %eax; ret");
FUNCTION(after_abort, "test %edi, %edi; jz 1f; movzbl 2f(%rip), %eax; ret;"
		      "1: call abort@PLT; 2: .byte 0xc3");
FUNCTION(with_label, "lea 1f(%rip), %rax; add %rdi, %rax; jmp *%rax; 1: mov $7, %eax; ret");
FUNCTION(overlapping, "test %edi, %edi; jz 1f + 1; 1: mov $0xc3c3c3c3, %eax; ret");
FUNCTION(pushing, "lea one(%rip), %rax; push %rax; ret");
FUNCTION(calling_itself, "call 1f; ret; 1: ret");
FUNCTION(running_on, "inc %edi");
FUNCTION(endless, "pause; jmp endless");
FUNCTION(looping, "1: inc %rsi; dec %rdi; jnz 1b; mov %rsi, %rax; ret");
FUNCTION(vector_looping,
	 "vpxor %xmm0, %xmm0, %xmm0; 1: inc %rsi; dec %rdi; jnz 1b; mov %rsi, %rax; ret");
FUNCTION(to_vector_looping, "inc %rdi; jmp vector_looping");
/* The second ends in the first's instructions. */
FUNCTION(host, ".cfi_startproc; mov $10, %eax; shared: add %rdi, %rax; ret; .cfi_endproc");
FUNCTION(guest, ".cfi_startproc; mov $20, %eax; jmp shared; .cfi_endproc");
/* And this one runs on into the next. */
FUNCTION(prelude, ".cfi_startproc; inc %rdi; .cfi_endproc");
FUNCTION(sequel, ".cfi_startproc; lea 30(%rdi), %rax; ret; .cfi_endproc");

int main(int count, char **words)
{
	static const long pairs[][2] = { { 1, 1 },
					 { 1, 2 },
					 { 2, 1 },
					 { -1, 1 },
					 { 4, 1 },
					 { 1, -1 },
					 { -0x7fffffffffffffff, 5 } };

	if (count > 1)
		return vector_looping(3, 0) + to_vector_looping(3, 1) != 8;
	for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++) {
		CONDITIONS(SHOW);
	}
	printf("with_data %ld\n", with_data(0, 0));
	printf("with_label %ld\n", with_label(0, 0));
	printf("host %ld\n", host(1, 0));
	printf("guest %ld\n", guest(2, 0));
	printf("prelude %ld\n", prelude(3, 0));
	if (with_table(0, 0) != 1 || after_abort(1, 0) != 0xc3)
		return 1;
	return sequel(0, 0) + looping(3, 0) + looping(2, 5) != 40;
}
