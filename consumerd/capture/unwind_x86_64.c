// SPDX-License-Identifier: MIT
#include "consumerd/capture/unwind.h"

/* A leaf has its return address on top. */
bool unwind_frameless(struct walk *walk)
{
	u64 *registers = walk->registers;

	if (!walk->exact || !walk_read(walk, registers[REGISTER_SP], &registers[REGISTER_RETURN]))
		return false;
	registers[REGISTER_SP] += sizeof(u64);
	unwind_return(walk, true);
	return true;
}

/* A frame pointer is saved at the very end of its frame, so it tells the size too. */
void unwind_return(struct walk *walk, bool size_known)
{
	walk->exact = false;
}
