/* SPDX-License-Identifier: MIT */
/* Resolves addresses to names, by the trace's mappings and symbols. The analysis owns the table. */
#ifndef WISP_ANALYZE_MODEL_SYMBOLS_H
#define WISP_ANALYZE_MODEL_SYMBOLS_H

#include "analyze/model/analysis.h"

#define STACK_CUT (~0ULL) /* the last frame of a stack that was cut */

struct symbol_table *symbols_new(struct analysis *analysis);

/* All return interned text. The global variable at an address of @thread's process; or NULL. */
const char *symbols_object_name(struct symbol_table *symbols, const struct thread *thread,
				u64 address);
/* The function at the address; or else its file in brackets, or the address in hex. */
const char *symbols_user_name(struct symbol_table *symbols, const struct thread *thread,
			      u64 address);
/* The same, but a file's name is followed by the offset in it. */
const char *symbols_place_name(struct symbol_table *symbols, const struct thread *thread,
			       u64 address);
const char *symbols_kernel_name(struct symbol_table *symbols, u32 host, u64 address);

#endif
