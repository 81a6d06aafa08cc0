/* SPDX-License-Identifier: MIT */
/*
 * Writes to the sub-trace symbols/ what the addresses in stacks mean, so that they can be named on
 * any machine. Each of these is written just before the first stack that has it:
 *
 *   symbols:mapping(start, size, offset, file, path, build_id)   of the thread's process
 *   symbols:function(file, offset, size, name)
 *   lttng_statedump_kernel_symbol(addr, size, name, module)
 *
 * The perf reader's groups are not in time order with each other, so each writes its own, to a ring
 * of its own. A `struct symbols` owns that buffer and the files that it opens. stacks.c owns it,
 * and lets one thread use it at a time.
 */
#ifndef WISP_CONSUMERD_CAPTURE_SYMBOLS_H
#define WISP_CONSUMERD_CAPTURE_SYMBOLS_H

#include "consumerd/capture/target.h"
#include "consumerd/capture/unwind.h"

struct symbols;

/* A file's code, or what one process has compiled at run time, or neither if it cannot be read. */
struct code_file {
	u64 key;
	struct image *image;
	struct unwinder *unwinder; /* with an image */
	struct jit *jit;
};

int symbols_open(struct channel *channel, struct symbols **symbols);
void symbols_close(struct symbols *symbols);

/*
 * Loads the target's large files now. Any other is loaded at its first frame, while the kernel's
 * ring fills: a program that has a stack taken at each call fills it in 10 ms.
 */
void symbols_preload(struct symbols *symbols);

/*
 * Writes what the trace lacks to name @address, which lies in @map of that address space. The file
 * is good until the next call.
 */
const struct code_file *symbols_name_user(struct symbols *symbols,
					  const struct sample_context *context, u64 space_id,
					  const struct code_map *map, u64 address);
void symbols_name_kernel(struct symbols *symbols, const struct sample_context *context,
			 u64 address);

/* Looks again for the names that JIT compilers had not published yet. */
void symbols_flush(struct symbols *symbols);
/* Forgets what has been written. */
void symbols_forget(struct symbols *symbols);

#endif
