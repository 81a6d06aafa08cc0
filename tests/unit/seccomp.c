// SPDX-License-Identifier: MIT
/* The library's verdict on a system call is the kernel's, for filters that use each instruction. */
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ust/seccomp_run.h"

#define STEPS 24
#define FILTERS 100
#define STEP(code, k) ((struct sock_filter)BPF_STMT(code, k))
#define PICK(list) (list)[random() % ARRAY_SIZE(list)]

/* None divides by X, which might be 0, or jumps by more than one. */
static struct sock_filter random_step(void)
{
	static const u16 operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND,
					  BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH };
	static const u16 tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const u16 others[] = { BPF_ALU | BPF_NEG, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA,
				      BPF_LD | BPF_LEN,	 BPF_LDX | BPF_LEN,  BPF_LDX | BPF_IMM,
				      BPF_LD | BPF_MEM,	 BPF_LDX | BPF_MEM,  BPF_ST,
				      BPF_STX,		 BPF_JMP | BPF_JA,   BPF_ALU | BPF_DIV };
	u16 source = random() % 2 ? BPF_X : BPF_K;

	switch (random() % 5) {
	case 0:
		return STEP(BPF_LD | BPF_ABS,
			    offsetof(struct seccomp_data, args) + random() % 4 * 4);
	case 1:
		return (struct sock_filter)BPF_JUMP(BPF_JMP | PICK(tests) | source, random(), 0, 1);
	case 2:
		return STEP(PICK(others), 1);
	default:
		return STEP(BPF_ALU | PICK(operations) | source, random() % 32);
	}
}

/* The filter answers getppid with an errno made of what it has computed. */
static void the_kernel_computes_the_same(void **state)
{
	for (int round = 0; round < FILTERS; round++) {
		struct sock_filter steps[STEPS] = {
			STEP(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
			STEP(BPF_RET, SECCOMP_RET_ALLOW),
			STEP(BPF_ST, 1),
			[STEPS - 4] = STEP(BPF_ALU | BPF_ADD | BPF_X, 0),
			STEP(BPF_ALU | BPF_AND, 0x7f),
			STEP(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO | 0x80),
			STEP(BPF_RET | BPF_A, 0),
		};
		struct seccomp_data call = { SYS_getppid, .args = { random() << 20, random() } };
		int status;

		for (int i = 4; i < STEPS - 4; i++)
			steps[i] = random_step();
		if (!fork()) {
			prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
			prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			      &(struct sock_fprog){ STEPS, steps });
			_exit(syscall(SYS_getppid, call.args[0], call.args[1]) < 0 ? errno : 0);
		}
		wait(&status);
		assert_int_equal(seccomp_run(steps, STEPS, &call),
				 SECCOMP_RET_ERRNO | WEXITSTATUS(status));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_kernel_computes_the_same) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
