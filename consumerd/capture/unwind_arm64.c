// SPDX-License-Identifier: MIT
#include "consumerd/capture/unwind.h"

#include <signal.h>

/* What the kernel puts on the stack for a handler. */
struct signal_frame {
	siginfo_t information;
	ucontext_t context;
};

/* Whether the pair at the frame pointer has @value for that register. */
static bool frame_has(const struct walk *walk, int number, u64 value)
{
	u64 saved;

	return walk_read(walk,
			 walk->registers[REGISTER_FRAME] + (number - REGISTER_FRAME) * sizeof(u64),
			 &saved) &&
	       saved == value;
}

/* No table describes the return from a handler. Its frame has two of the registers twice. */
static bool leave_signal(struct walk *walk)
{
	u64 at = walk->registers[REGISTER_SP] +
		 offsetof(struct signal_frame, context.uc_mcontext.regs);
	u64 saved[REGISTERS];

	for (int number = 0; number < REGISTERS; number++)
		if (!walk_read(walk, at + number * sizeof(u64), &saved[number]))
			return false;
	if (!frame_has(walk, REGISTER_FRAME, saved[REGISTER_FRAME]) ||
	    !frame_has(walk, REGISTER_RETURN, saved[REGISTER_RETURN]))
		return false;
	memcpy(walk->registers, saved, sizeof(saved));
	walk->exact = true;
	return true;
}

/* A leaf has its return address in a register. Once it has saved that, it has a frame. */
bool unwind_frameless(struct walk *walk)
{
	if (!walk->exact)
		return leave_signal(walk);
	if (frame_has(walk, REGISTER_RETURN, walk->registers[REGISTER_RETURN]))
		return false;
	unwind_return(walk, false);
	return true;
}

/* A return address may be signed. The hint is xpaclri, which does nothing on older CPUs. */
void unwind_return(struct walk *walk, bool size_known)
{
	register u64 address asm("x30") = walk->registers[REGISTER_RETURN];

	asm("hint 7" : "+r"(address));
	walk->registers[REGISTER_IP] = address;
	walk->exact = false;
	walk->sp_too_low = !size_known;
}
