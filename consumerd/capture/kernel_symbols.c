// SPDX-License-Identifier: MIT
#include "consumerd/capture/kernel_symbols.h"

#include "common/base/guard.h"

void kernel_symbols_load(struct kernel_symbols *symbols)
{
	struct kallsyms table;
	autokallsyms struct kallsyms old = symbols->table;

	kallsyms_load(&table);
	pthread_mutex_lock(&symbols->lock);
	symbols->table = table;
	symbols->loaded = true;
	pthread_mutex_unlock(&symbols->lock);
}

void kernel_symbols_load_for(struct kernel_symbols *symbols, const u64 *addresses, size_t count)
{
	for (const u64 *address = addresses; address < addresses + count; address++) {
		const struct kallsym *symbol = kallsyms_find_any(&symbols->table, *address);

		if (*address && (!symbol || *symbol->module || *symbol[1].module))
			return kernel_symbols_load(symbols);
	}
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	kallsyms_free(&symbols->table);
}

struct ctf_schema *kernel_symbol_schema(void)
{
	struct ctf_schema *schema = ctf_schema_new("lttng_statedump_kernel_symbol");

	ctf_add_scalar(schema, "addr", sizeof(u64) | WISP_SCALAR_HEX);
	ctf_add_scalar(schema, "size", sizeof(u64));
	ctf_add_string(schema, "name");
	ctf_add_string(schema, "module");
	return schema;
}

u64 kernel_symbol_encode(struct kernel_symbols *symbols, u64 address, struct text *record)
{
	GUARD(&symbols->lock);
	const struct kallsym *symbol = kallsyms_find_any(&symbols->table, address);

	if (!symbol)
		return 0;
	text_add(record, (u64[]){ symbol->address, symbol[1].address - symbol->address },
		 2 * sizeof(u64));
	text_add(record, symbol->name, strlen(symbol->name) + 1);
	text_add(record, symbol->module, strlen(symbol->module) + 1);
	return symbol->address;
}
