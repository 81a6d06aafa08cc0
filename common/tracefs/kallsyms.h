/* SPDX-License-Identifier: MIT */
/* The kernel's symbols, from /proc/kallsyms. */
#ifndef WISP_COMMON_TRACEFS_KALLSYMS_H
#define WISP_COMMON_TRACEFS_KALLSYMS_H

#include "common/base/memory.h"
#include "common/base/text.h"

struct kallsym {
	u64 address; /* 0 where the kernel hides it */
	const char *name;
	const char *module; /* empty for the kernel itself */
	bool code;
};

/* The kernel's own variables. It is empty unless they have symbols, by CONFIG_KALLSYMS_ALL. */
struct kernel_data {
	u64 begin, end;
};

struct kallsyms {
	struct kernel_data data;
	VECTOR(struct kallsym) symbols; /* by address */
	struct text names;
};

/* Free @table whether or not this succeeds. */
int kallsyms_load(struct kallsyms *table);
void kallsyms_free(struct kallsyms *table);
#define autokallsyms __attribute__((cleanup(kallsyms_free)))

/* The function that holds @address, or NULL. It ends where the next symbol starts. */
const struct kallsym *kallsyms_find(const struct kallsyms *table, u64 address);

/* The same, or else the kernel's own variable. */
const struct kallsym *kallsyms_find_any(const struct kallsyms *table, u64 address);

static inline bool kernel_data_has(const struct kernel_data *data, u64 address)
{
	return data->begin && data->begin <= address && address < data->end;
}

/* Whether it can be probed: not the padding before a function, a cold part, or wisp's own. */
bool kallsym_is_function(const struct kallsym *symbol);

typedef VECTOR(const char *) symbol_names;

/* The functions that @pattern matches, in order and once each. Names are borrowed from @table. */
void kallsyms_match(const struct kallsyms *table, const char *pattern, symbol_names *names);

#endif
