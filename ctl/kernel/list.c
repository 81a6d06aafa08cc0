// SPDX-License-Identifier: MIT
/* What `wisp list` shows of the kernel, for which it needs no daemon. */
#include "common/ctf/schema.h"
#include "common/model/probe.h"
#include "common/tracefs/catalog.h"
#include "common/tracefs/kallsyms.h"
#include "ctl/lister.h"
#include "ctl/outcome.h"

static int add_fields(const struct kernel_catalog *catalog, const struct catalog_entry *entry,
		      json_t *row)
{
	autoevent struct kernel_event event = {};
	int error = catalog_describe(catalog, entry, true, &event);
	json_t *fields = json_get_array(row, "fields");

	vector_for_each(field, &event.fields) {
		autofree char *type = ctf_type_name(field->type, CTF_AS_KERNEL);

		json_array_append_new(fields,
				      json_pack("{ss,ss}", "name", field->name, "type", type));
	}
	return error;
}

static void print_row(const json_t *row)
{
	const json_t *field;
	size_t i;

	printf("%-40s %s\n", json_get_string(row, "name"), json_get_string(row, "kernel_name"));
	json_array_foreach(json_object_get(row, "fields"), i, field)
		printf("    %-24s %s\n", json_get_string(field, "name"),
		       json_get_string(field, "type"));
}

static int list_events(const struct listing *listing)
{
	autocatalog struct kernel_catalog catalog = { .tracefs = -1 };
	json_auto_t *result = json_object();
	json_t *rows = json_get_array(result, "events");
	int error = catalog_load(&catalog);

	vector_for_each(entry, &catalog.entries) {
		json_t *row;

		if (error || entry->kind == WISP_SITE_SYSCALL_LATE ||
		    !catalog_selects(entry, "*", listing->syscalls))
			continue;
		row = json_pack("{ss,ss}", "name", entry->name, "kernel_name", entry->kernel_name);
		json_array_append_new(rows, row);
		error = listing->fields ? add_fields(&catalog, entry, row) : 0;
		if (!want_json && !want_xml)
			print_row(row);
	}
	if (!error)
		outcome_print(result);
	return error;
}

static int list_probes(const struct listing *listing)
{
	autokallsyms struct kallsyms table = {};
	autofree symbol_names names = {};
	autoprobe struct probe probe = {};
	json_auto_t *result = json_object();
	json_t *rows = json_get_array(result, "probes");
	int error = probe_parse(listing->probe, &probe) ?: kallsyms_load(&table);

	if (error)
		return error;
	kallsyms_match(&table, probe.symbol, &names);
	if (!names.count)
		return fail(-ENOENT, "'%s' matches no function of this kernel; try a wider pattern",
			    probe.symbol);
	vector_for_each(name, &names) {
		autofree char *text = string_printf("%s:%s", probe_kind_name(probe.kind), *name);

		json_array_append_new(rows, json_pack("{ss,ss}", "probe", text, "name", *name));
		say("%s", text);
	}
	outcome_print(result);
	return 0;
}

static bool takes_events(const struct listing *listing)
{
	return !listing->probe && !listing->argument && (listing->kernel || listing->syscalls);
}

static bool takes_probes(const struct listing *listing)
{
	return listing->probe && probe_text_in_kernel(listing->probe);
}

TABLE_ROW(lister, kernel_events) = { takes_events, list_events };
TABLE_ROW(lister, kernel_probes) = { takes_probes, list_probes };
