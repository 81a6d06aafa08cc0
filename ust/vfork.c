// SPDX-License-Identifier: MIT
/*
 * A child of vfork runs in its parent's memory, where the rseq area looks alive although the
 * kernel does not guard the child's sequences. Shells call malloc in such children. So the library
 * wraps vfork, and the child claims rings instead of using rseq, under its own ids.
 */
#include <sched.h>
#include <signal.h>

#include "ust/interpose.h"
#include "ust/system.h"
#include "ust/thread.h"

void *vfork_called(void);
long vfork_returned(long result);

/*
 * A sanitizer's vfork repairs its own state after the child, so it must be the one that runs. It
 * returns straight to the program, and then nothing says when the child has gone.
 */
__attribute__((used)) void *vfork_called(void)
{
	static void *other;
	static bool known;

	if (!smp_load_acquire(&known)) {
		WRITE_ONCE(other, interpose_next_wrapper("vfork"));
		smp_store_release(&known, true);
	}
	if (READ_ONCE(other))
		thread_expect_clone(CLONE_VM);
	return READ_ONCE(other);
}

/* Runs in the child, and in the parent once the child has let go of the memory. */
__attribute__((used)) long vfork_returned(long result)
{
	thread_set_vforked(!result);
	return with_errno(result);
}

#define STRING(number) #number
#define NUMBER(macro) STRING(macro)

/* The child will reuse the stack, so the return address waits in a register. */
/* clang-format off */
asm(".pushsection .text\n"
    ".globl vfork\n"
    ".type vfork, @function\n"
    ".globl own_vfork\n"
    ".hidden own_vfork\n"
    "own_vfork:\n"
    "vfork:\n"
    "	.cfi_startproc\n"
#ifdef __x86_64__
    "	endbr64\n"
    "	pushq	%rax\n"
    "	.cfi_adjust_cfa_offset 8\n"
    "	call	vfork_called\n"
    "	popq	%rdi\n"
    "	.cfi_adjust_cfa_offset -8\n"
    "	testq	%rax, %rax\n"
    "	jz	1f\n"
    "	jmp	*%rax\n"
    "1:	popq	%rdi\n"
    "	.cfi_adjust_cfa_offset -8\n"
    "	.cfi_register %rip, %rdi\n"
    "	movl	$" NUMBER(SYS_vfork) ", %eax\n"
    "	syscall\n"
    "	pushq	%rdi\n"
    "	.cfi_adjust_cfa_offset 8\n"
    "	.cfi_restore %rip\n"
    "	movq	%rax, %rdi\n"
    "	testq	%rax, %rax\n"
    "	jnz	vfork_returned\n"
    /* The child must not return: the parent still needs the address on their shadow stack. */
    "	pushq	%rax\n"
    "	.cfi_adjust_cfa_offset 8\n"
    "	call	vfork_returned\n"
    "	popq	%rax\n"
    "	.cfi_adjust_cfa_offset -8\n"
    "	popq	%rdi\n"
    "	.cfi_adjust_cfa_offset -8\n"
    "	.cfi_register %rip, %rdi\n"
    "	jmp	*%rdi\n"
#else
    "	bti	c\n"
    "	stp	x29, x30, [sp, -16]!\n"
    "	.cfi_adjust_cfa_offset 16\n"
    "	.cfi_offset x30, -8\n"
    "	bl	vfork_called\n"
    "	ldp	x29, x30, [sp], 16\n"
    "	.cfi_adjust_cfa_offset -16\n"
    "	.cfi_restore x30\n"
    "	cbz	x0, 1f\n"
    "	mov	x16, x0\n"
    "	br	x16\n"
    "1:	mov	x0, " NUMBER(CLONE_VM | CLONE_VFORK | SIGCHLD) "\n"
    "	mov	x1, sp\n"
    "	mov	x8, " NUMBER(SYS_clone) "\n"
    "	svc	0\n"
    "	b	vfork_returned\n"
#endif
    "	.cfi_endproc\n"
    ".size vfork, . - vfork\n"
    ".popsection");
/* clang-format on */
