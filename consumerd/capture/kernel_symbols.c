// SPDX-License-Identifier: MIT
#include "consumerd/capture/kernel_symbols.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "bpf/symbol.h"
#include "common/base/guard.h"
#include "consumerd/capture/bpf_file.h"

static const u8 asker_file[] __aligned(8) = {
#include "bpf/symbol.bpf.h"
};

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

/* Unless all of these addresses are 0 or in the kernel itself, which never changes. */
static void load_for(struct kernel_symbols *symbols, const u64 *addresses, size_t count)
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
	bpf_object__close(symbols->asker);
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

static u64 encode(const struct kallsym *symbol, u64 size, struct text *record)
{
	text_add(record, (u64[]){ symbol->address, size }, 2 * sizeof(u64));
	text_add(record, symbol->name, strlen(symbol->name) + 1);
	text_add(record, symbol->module, strlen(symbol->module) + 1);
	return symbol->address;
}

u64 kernel_symbol_encode(struct kernel_symbols *symbols, u64 address, struct text *record)
{
	GUARD(&symbols->lock);
	const struct kallsym *symbol = kallsyms_find_any(&symbols->table, address);

	return symbol ? encode(symbol, symbol[1].address - symbol->address, record) : 0;
}

static bool run_asker(struct bpf_object *asker, u64 address, struct symbol_text *answer)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));

	return !bpf_prog_test_run_opts(bpf_program__fd(bpf_object__next_program(asker, NULL)),
				       &run) &&
	       !run.retval &&
	       !bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(asker, "answer"), &(u32){ 0 },
				    answer);
}

/* It needs Linux 5.13, and the right to load and run tracing programs. */
static bool can_ask(struct kernel_symbols *symbols)
{
	if (!symbols->asker && !symbols->cannot_ask) {
		symbols->asker = bpf_file_load(asker_file, sizeof(asker_file), 0);
		symbols->cannot_ask =
			!symbols->asker || !run_asker(symbols->asker, 0, &(struct symbol_text){});
	}
	return !symbols->cannot_ask;
}

/* As kernel_symbol_encode(). */
static u64 ask(struct bpf_object *asker, u64 address, struct text *record)
{
	struct symbol_text answer;
	char *rest = answer.text;
	struct kallsym symbol;
	u64 size;

	if (!run_asker(asker, address, &answer))
		return 0;
	symbol.name = strsep(&rest, "+");
	if (!rest)
		return 0;
	symbol.address = address - strtoull(rest, &rest, 16);
	size = strtoull(rest + !!*rest, &rest, 16);
	rest += strspn(rest, " [");
	symbol.module = strsep(&rest, "] ");
	return encode(&symbol, size, record);
}

void kernel_symbols_name(struct kernel_symbols *symbols, const u64 *addresses, size_t count,
			 void (*named)(void *data, u64 start, const struct text *record),
			 void *data)
{
	autotext struct text record = {};

	if (!can_ask(symbols))
		load_for(symbols, addresses, count);
	for (const u64 *address = addresses; address < addresses + count; address++) {
		u64 start;

		if (!*address)
			continue;
		record.length = 0;
		start = symbols->cannot_ask ? kernel_symbol_encode(symbols, *address, &record) :
					      ask(symbols->asker, *address, &record);
		if (start)
			named(data, start, &record);
	}
}
