/* SPDX-License-Identifier: MIT */
/*
 * Where an image's functions start and end, and whether one has a stack frame at some address.
 * Symbols give the first. The unwind tables give both, and stripping leaves them in place.
 */
#ifndef WISP_COMMON_ELF_BOUNDS_H
#define WISP_COMMON_ELF_BOUNDS_H

#include "common/elf/image.h"

/* A function, or a part of one that the compiler has put elsewhere. */
struct extent {
	u64 start;
	u64 size;
	u64 successor;	       /* the start of the one that .eh_frame lists next, or 0 */
	bool has_landing_pads; /* at which the unwinder may enter it */
	bool jumps_scanned;    /* body_is_shared() has looked at its jumps */
	bool joined;	       /* another function jumps into its middle */
};

/* Set `image`, which it borrows, and zero the rest. The tables are read on first use. */
struct bounds {
	struct image *image;
	bool loaded;
	struct Dwarf_CFI_s *frames;
	VECTOR(struct extent) described; /* by address */
};

void bounds_free(struct bounds *bounds);
#define autobounds __attribute__((cleanup(bounds_free)))

static inline bool extent_has(const struct extent *extent, u64 address)
{
	return address - extent->start < extent->size;
}

/* By .eh_frame alone, or NULL. */
struct extent *bounds_described(struct bounds *bounds, u64 address);

/* By a symbol that has a size, or else by .eh_frame. */
bool bounds_find(struct bounds *bounds, u64 address, struct extent *extent);

enum frame_state {
	FRAME_UNKNOWN,
	FRAME_NONE, /* the stack pointer is as it was on entry */
	FRAME_BUILT,
};

enum frame_state bounds_frame_at(struct bounds *bounds, u64 address);

#endif
