/* SPDX-License-Identifier: MIT */
/*
 * Decodes a function to find its body: the address ranges ("parts") that its code lies in, and
 * every instruction by which control leaves them. A uretprobe puts its breakpoints on those.
 *
 * Bytes count as code if control can be followed to them from the entry. The others may be data,
 * unless control can also arrive where no instruction jumps to: through a jump table, at a landing
 * pad, or as Go returns from a recovered panic. Then all bytes must decode, agree with every jump
 * on where instructions start, and not be read as data by the function. If any check fails,
 * body_read() fails: nothing is guessed.
 */
#ifndef WISP_COMMON_ELF_BODY_H
#define WISP_COMMON_ELF_BODY_H

#include "common/elf/bounds.h"
#include "common/elf/code.h"

struct body {
	VECTOR(struct extent) parts; /* the entry's comes first */
	u64 entry; /* where a probe for it stands, past any instructions that can take none */
	/*
	 * Returns; direct jumps to other functions, or back to the entry; and indirect jumps that
	 * may be tail calls, whose `test` decides that at run time.
	 */
	VECTOR(struct flow) exits;
};

void body_free(struct body *body);
#define autobody __attribute__((cleanup(body_free)))

/* Of the function around @address. Free @body whether or not this succeeds. */
int body_read(struct bounds *bounds, u64 address, bool is_go, struct body *body);

bool body_has(const struct body *body, u64 address);

/* Whether a jump to @target passes a probe at the entry, as a call does. */
bool body_is_entered_at(const struct body *body, u64 target);

/*
 * Whether another function jumps into its middle, as mempcpy does into memcpy's. Only assembly does
 * that, to a label of the same source file, so only the functions near it are searched.
 */
bool body_is_shared(struct bounds *bounds, const struct body *body);

/* Whether @extent is no function, but a part that was split off one, such as NAME.cold. */
bool body_is_split_off(struct bounds *bounds, const struct extent *extent);

#endif
