/* SPDX-License-Identifier: MIT */
/*
 * A catalog puts in the trace what its addresses mean, so that they can be named on any machine.
 * Each mapping and each function is written once, just before the first stack that has it:
 *
 *   symbols:mapping(start, size, offset, file, path, build_id)   of the thread's process
 *   symbols:function(file, offset, size, name)
 *   lttng_statedump_kernel_symbol(addr, size, name, module)
 *
 * It owns a buffer and the files that it opens. One thread uses it at a time.
 */
#ifndef WISP_CONSUMERD_CAPTURE_CATALOG_H
#define WISP_CONSUMERD_CAPTURE_CATALOG_H

#include "consumerd/capture/processes.h"
#include "consumerd/capture/unwind.h"

struct catalog;

/* A file's code, or what one process has compiled at run time. */
struct code_file {
	u64 key;
	struct image *image; /* or NULL */
	struct unwinder *unwinder;
	u8 *written; /* for each of the image's symbols */
	struct jit *jit;
};

/* Whose stack is being written. */
struct witness {
	struct process *process;
	u32 tid;
	u64 time;
};

/* These two are for the control thread. */
int catalog_open(struct channel *channel, struct catalog **catalog);
void catalog_close(struct catalog *catalog);

const struct code_file *catalog_file(struct catalog *catalog, const struct witness *witness,
				     struct mapping *mapping);
/* @mapping has been through catalog_file(). */
void catalog_address(struct catalog *catalog, const struct witness *witness,
		     const struct mapping *mapping, u64 address);
/* Reads the kernel's symbols, once. Otherwise the first kernel address waits for that. */
void catalog_load_kernel(struct catalog *catalog);
/* Again, if it has; without a new module's, its addresses would get a neighbour's names. */
void catalog_reload_kernel(struct catalog *catalog);
void catalog_kernel_address(struct catalog *catalog, const struct witness *witness, u64 address);

/* Looks again for the names that compilers had not published yet. */
void catalog_flush(struct catalog *catalog);
/* From now on, everything is new. */
void catalog_forget(struct catalog *catalog);

#endif
