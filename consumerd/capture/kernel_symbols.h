/* SPDX-License-Identifier: MIT */
/*
 * The kernel's symbols, and the event that names one in a trace:
 *
 *   lttng_statedump_kernel_symbol(addr, size, name, module)
 *
 * A session's target owns one table, for the state dump and for stacks alike.
 */
#ifndef WISP_CONSUMERD_CAPTURE_KERNEL_SYMBOLS_H
#define WISP_CONSUMERD_CAPTURE_KERNEL_SYMBOLS_H

#include <pthread.h>

#include "common/ctf/schema.h"
#include "common/tracefs/kallsyms.h"

/* Zeroed is empty. */
struct kernel_symbols {
	pthread_mutex_t lock;
	struct kallsyms table;
	bool loaded;
};

/* From the control thread: reads /proc/kallsyms anew, which takes tens of milliseconds. */
void kernel_symbols_load(struct kernel_symbols *symbols);
/* Likewise, unless all of these addresses are 0 or in the kernel itself, which never changes. */
void kernel_symbols_load_for(struct kernel_symbols *symbols, const u64 *addresses, size_t count);
void kernel_symbols_free(struct kernel_symbols *symbols);

struct ctf_schema *kernel_symbol_schema(void);
/* From any thread: appends the fields of the symbol at @address. Returns its start, or 0. */
u64 kernel_symbol_encode(struct kernel_symbols *symbols, u64 address, struct text *record);

#endif
