/* SPDX-License-Identifier: MIT */
/* Runs a seccomp filter, which is classic BPF, as the kernel would. */
#ifndef WISP_UST_SECCOMP_RUN_H
#define WISP_UST_SECCOMP_RUN_H

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "core/port.h"

struct seccomp_machine {
	u32 a, x;
	u32 memory[BPF_MEMWORDS];
};

static inline bool seccomp_load(const struct seccomp_machine *machine,
				const struct sock_filter *step, const struct seccomp_data *call,
				u32 *to)
{
	if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof(*call) - sizeof(*to))
		memcpy(to, (const u8 *)call + step->k, sizeof(*to));
	else if (BPF_MODE(step->code) == BPF_MEM && step->k < BPF_MEMWORDS)
		*to = machine->memory[step->k];
	else if (BPF_MODE(step->code) == BPF_LEN)
		*to = sizeof(*call);
	else if (BPF_MODE(step->code) == BPF_IMM)
		*to = step->k;
	else
		return false;
	return true;
}

static inline u32 seccomp_compute(u32 operation, u32 left, u32 right)
{
	switch (operation) {
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return left * right;
	case BPF_DIV:
		return left / right;
	case BPF_AND:
		return left & right;
	case BPF_OR:
		return left | right;
	case BPF_XOR:
		return left ^ right;
	case BPF_LSH:
		return left << right % 32;
	case BPF_RSH:
		return left >> right % 32;
	default:
		return -left;
	}
}

static inline u32 seccomp_jump(const struct sock_filter *step, u32 left, u32 right)
{
	switch (BPF_OP(step->code)) {
	case BPF_JA:
		return step->k;
	case BPF_JEQ:
		return left == right ? step->jt : step->jf;
	case BPF_JGT:
		return left > right ? step->jt : step->jf;
	case BPF_JGE:
		return left >= right ? step->jt : step->jf;
	default:
		return left & right ? step->jt : step->jf;
	}
}

/* Gives the verdict. The kernel has not checked the filter yet, so it may be any bytes. */
static inline u32 seccomp_run(const struct sock_filter *filter, u32 length,
			      const struct seccomp_data *call)
{
	struct seccomp_machine machine = {};

	for (u64 at = 0; at < length; at++) {
		const struct sock_filter *step = &filter[at];
		u32 class = BPF_CLASS(step->code);
		u32 operand = BPF_SRC(step->code) == BPF_X ? machine.x : step->k;

		switch (class) {
		case BPF_LD:
		case BPF_LDX:
			if (!seccomp_load(&machine, step, call,
					  class == BPF_LD ? &machine.a : &machine.x))
				return SECCOMP_RET_KILL;
			break;
		case BPF_ST:
		case BPF_STX:
			machine.memory[step->k % BPF_MEMWORDS] =
				class == BPF_ST ? machine.a : machine.x;
			break;
		case BPF_ALU:
			if (BPF_OP(step->code) == BPF_DIV && !operand)
				return SECCOMP_RET_KILL;
			machine.a = seccomp_compute(BPF_OP(step->code), machine.a, operand);
			break;
		case BPF_JMP:
			at += seccomp_jump(step, machine.a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(step->code) == BPF_A ? machine.a : step->k;
		default:
			if (BPF_MISCOP(step->code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
	return SECCOMP_RET_KILL;
}

#endif
