/* SPDX-License-Identifier: MIT */
/* Names for addresses, from the mappings and kernel symbols that a trace records. */
#ifndef WISP_ANALYZE_MODEL_SYMBOLS_H
#define WISP_ANALYZE_MODEL_SYMBOLS_H

#include "analyze/model/analysis.h"

#define STACK_CUT (~0ULL) /* the last frame of a stack that was cut */

struct symbol_table *symbols_new(struct analysis *analysis);

/* All return interned text. The global variable at an address of @thread's process; or NULL. */
const char *symbols_object_name(struct symbol_table *symbols, const struct thread *thread,
				u64 address);
/* The function there; failing that, its file or the address. */
const char *symbols_user_name(struct symbol_table *symbols, const struct thread *thread,
			      u64 address);
/* The same, but where only the file is known it has the offset too. */
const char *symbols_place_name(struct symbol_table *symbols, const struct thread *thread,
			       u64 address);
const char *symbols_kernel_name(struct symbol_table *symbols, u32 host, u64 address);

#endif
