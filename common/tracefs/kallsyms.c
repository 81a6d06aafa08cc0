// SPDX-License-Identifier: MIT
#include "common/base/file.h"
#include "common/base/order.h"
#include "common/base/units.h"
#include "core/glob.h"
#include "common/tracefs/kallsyms.h"

/* ADDRESS TYPE NAME, and for a module's symbol a tab and [MODULE]. */
static void add_line(struct kallsyms *table, char *line)
{
	u64 address = strtoull(line, &line, 16);
	struct kallsym *symbol;

	if (strnlen(line, 4) < 4)
		return;
	symbol = vector_add(&table->symbols);
	symbol->address = address;
	symbol->code = strchr("tTwW", line[1]);
	line += 3;
	symbol->name = strsep(&line, "\t");
	symbol->module = line && *line++ == '[' ? strsep(&line, "]") : "";
	if (!*symbol->module && string_is(symbol->name, "_sdata"))
		table->data.begin = address;
	if (!*symbol->module && string_is(symbol->name, "_end"))
		table->data.end = address;
}

static bool is_in_order(const struct kallsyms *table)
{
	for (size_t i = 1; i < table->symbols.count; i++)
		if (table->symbols.items[i - 1].address > table->symbols.items[i].address)
			return false;
	return true;
}

int kallsyms_load(struct kallsyms *table)
{
	char *rest, *line;
	int error;

	*table = (struct kallsyms){};
	error = file_read(AT_FDCWD, "/proc/kallsyms", 256 * MIB, &table->names);
	if (error)
		return error;
	for (rest = table->names.bytes; (line = strsep(&rest, "\n"));)
		add_line(table, line);
	if (!is_in_order(table))
		vector_sort(&table->symbols, compare_u64);
	return 0;
}

void kallsyms_free(struct kallsyms *table)
{
	free(table->symbols.items);
	text_free(&table->names);
	*table = (struct kallsyms){};
}

static const struct kallsym *last_up_to(const struct kallsyms *table, u64 address)
{
	size_t count = vector_count_up_to(&table->symbols, address);

	return count && count < table->symbols.count ? &table->symbols.items[count - 1] : NULL;
}

const struct kallsym *kallsyms_find(const struct kallsyms *table, u64 address)
{
	const struct kallsym *symbol = last_up_to(table, address);

	return symbol && symbol->code ? symbol : NULL;
}

const struct kallsym *kallsyms_find_any(const struct kallsyms *table, u64 address)
{
	return kernel_data_has(&table->data, address) ? last_up_to(table, address) :
							kallsyms_find(table, address);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool kallsym_is_function(const struct kallsym *symbol)
{
	return symbol->code && !string_after(symbol->name, "__pfx_") &&
	       !strstr(symbol->name, ".cold") && !string_is(symbol->module, "wisp");
}

void kallsyms_match(const struct kallsyms *table, const char *pattern, symbol_names *names)
{
	autofree symbol_names found = {};

	vector_for_each(symbol, &table->symbols)
		if (wisp_glob(pattern, symbol->name) && kallsym_is_function(symbol))
			*vector_add(&found) = symbol->name;
	vector_sort(&found, by_name);
	vector_for_each(name, &found)
		if (name == found.items || !string_is(name[-1], *name))
			*vector_add(names) = *name;
}
