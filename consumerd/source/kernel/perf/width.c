// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/perf/width.h"

#include <asm/perf_regs.h>
#include <asm/unistd.h>

#ifdef __x86_64__

#define SAMPLED_MASK (1 << PERF_REG_X86_CX | 1 << PERF_REG_X86_IP)

static bool syscall_writes_rcx;

static __attribute__((constructor)) void try_syscall(void)
{
	long number = __NR_getpid, rcx = 0;

	asm volatile("syscall" : "+a"(number), "+c"(rcx) : : "r11");
	syscall_writes_rcx = rcx;
}

void width_take_registers(struct cursor *sample, struct stack_copy *user)
{
	user->abi = cursor_get(sample, u64);
	user->registers[REGISTER_CX] = cursor_get(sample, u64);
	user->registers[REGISTER_IP] = cursor_get(sample, u64);
}

static bool came_by_interrupt(const struct stack_copy *user)
{
	return syscall_writes_rcx && user->registers[REGISTER_CX] != user->registers[REGISTER_IP];
}

#else

#define SAMPLED_MASK 1 /* any register will do, since it comes with the ABI */

void width_take_registers(struct cursor *sample, struct stack_copy *user)
{
	user->abi = cursor_get(sample, u64);
}

static bool came_by_interrupt(const struct stack_copy *user)
{
	return false;
}

#endif

void width_ask_registers(struct perf_event_attr *attributes)
{
	attributes->sample_type |= PERF_SAMPLE_REGS_USER;
	attributes->sample_regs_user = SAMPLED_MASK;
}

bool width_is_32(const struct stack_copy *user, bool replaced)
{
	return user->abi == PERF_SAMPLE_REGS_ABI_32 || (!replaced && came_by_interrupt(user));
}
