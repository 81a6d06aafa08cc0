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
	struct bpf_object *asker; /* bpf/symbol.bpf.c, once it is needed */
	bool cannot_ask;
};

/* From the control thread: reads /proc/kallsyms anew, which takes tens of milliseconds. */
void kernel_symbols_load(struct kernel_symbols *symbols);
void kernel_symbols_free(struct kernel_symbols *symbols);

struct ctf_schema *kernel_symbol_schema(void);
/* From any thread: appends the fields of the symbol at @address. Returns its start, or 0. */
u64 kernel_symbol_encode(struct kernel_symbols *symbols, u64 address, struct text *record);

/*
 * From the control thread: the same for a few addresses, which needs no table where BPF can ask the
 * kernel. Calls @named with the start and the fields of the symbol at each that is not 0.
 */
void kernel_symbols_name(struct kernel_symbols *symbols, const u64 *addresses, size_t count,
			 void (*named)(void *data, u64 start, const struct text *record),
			 void *data);

#endif
