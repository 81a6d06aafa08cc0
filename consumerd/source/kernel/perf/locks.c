// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/perf/locks.h"

#include "common/tracefs/tracefs.h"
#include "core/code_set.h"

struct lock_field locks_describe(int tracefs, const char *tracepoint,
				 struct kernel_symbols *symbols)
{
	autoformat struct tracefs_format format = {};
	const struct tep_format_field *lock;

	if (!string_after(tracepoint, "lock:contention_") ||
	    format_read(tracefs, tracepoint, &format))
		return (struct lock_field){};
	lock = tep_find_field(format.event, "lock_addr");
	if (!symbols->loaded)
		kernel_symbols_load(symbols);
	return lock ? (struct lock_field){ lock->offset, symbols->table.data } :
		      (struct lock_field){};
}

void locks_note(const struct lock_field *field, struct cursor raw, u64 *slots)
{
	u64 address;

	cursor_take(&raw, field->offset);
	address = cursor_get(&raw, u64);
	if (kernel_data_has(&field->globals, address))
		wisp_code_add(slots, address);
}
