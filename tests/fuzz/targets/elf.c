// SPDX-License-Identifier: MIT
/*
 * A program: its SDT notes and their arguments, its symbols, its events, and its call frames. A
 * place to probe lies inside the file.
 * Covers: common/elf/image common/elf/notes common/elf/symbols common/elf/sites
 * common/elf/code consumerd/capture/unwind common/elf/events common/elf/bounds
 * common/elf/body common/elf/returns common/elf/go
 */
#include "common/elf/sites.h"
#include "consumerd/capture/unwind.h"
#include "tests/fuzz/fuzz.h"

static void find_sites(struct image *image, const char *text, size_t size)
{
	autosites struct sites sites = {};
	autoprobe struct probe probe;
	struct operand operand;

	require(!probe_parse(text, &probe));
	refused(sites_find(image, &probe, &sites));
	vector_for_each(site, &sites.all) {
		require(site->offset < size && site->semaphore < size);
		for (u32 i = 0; site->note.arguments && i < note_argument_count(&site->note); i++)
			refused(note_argument(image, &site->note, i, &operand));
	}
	if (!sites.all.count)
		require(refused(sites_explain(&sites, &probe, "it")));
}

static void unwind(struct image *image, struct cursor stack)
{
	struct stack_copy copy = { .bytes = stack.at, .size = stack.left };
	struct unwinder *unwinder = unwinder_new(image);

	vector_for_each(symbol, &image->symbols) {
		u64 address = symbol->address + symbol->size / 2;
		const struct unwind_row *row = unwind_find_row(unwinder, address);
		struct walk walk = { &copy, .exact = true };

		image_function_at(image, address);
		image_object_at(image, address);
		if (row->kind == ROW_COMPLEX)
			unwind_by_expressions(unwinder, row, &walk);
		else
			unwind_by_row(row, &walk);
	}
	unwinder_free(unwinder);
}

void fuzz(struct cursor input)
{
	autoimage struct image *image = NULL;

	if (refused(image_open("", write_file("program", input.at, input.left), &image)))
		return;
	image_events(image);
	image_load_symbols(image);
	find_sites(image, "usdt::*:*", input.left);
	find_sites(image, "uprobe::*", input.left);
	find_sites(image, "uretprobe::*", input.left);
	find_sites(image, "uprobe::main+4(arg0)", input.left);
	unwind(image, input);
}
