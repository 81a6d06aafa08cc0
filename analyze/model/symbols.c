// SPDX-License-Identifier: MIT
/*
 * A program's address is named by the first of these that knows it: the functions that the trace
 * lists for the mapped file, the same file on this machine, the file's name, the address itself.
 */
#include "analyze/model/symbols.h"

#include "analyze/tally/ranges.h"
#include "analyze/write/digits.h"
#include "common/base/text.h"
#include "common/symbols/image.h"

#define NAMES_CACHED_MAX 65536 /* for each process */

enum {
	START,
	SIZE,
	OFFSET,
	FILE_KEY,
	PATH,
	BUILD_ID,
	RELOCATED,
};

struct mapping {
	u64 start;
	u64 offset;	/* in the file; from LTTng, the address that the file gives to `start` */
	u64 from_lttng; /* wide, as padding must not be in a key */
	const char *path;
	const char *build_id;
	const struct ranges *functions; /* by offset in the file; or NULL */
};

struct process {
	struct ranges mappings;
	struct map names; /* by address */
};

struct symbols {
	struct analysis *analysis;
	VECTOR(struct ranges) kernels; /* by host */
	struct map processes;
	struct map files;    /* ranges, by host and the trace's key */
	struct map images;   /* by path and build id */
	struct map mappings; /* each different one, once */
};

static const char *hex_name(struct symbols *symbols, u64 address)
{
	char digits[DIGITS_ROOM];

	if (address == STACK_CUT)
		return analysis_name(symbols->analysis, span_of("[cut]"));
	return analysis_name(symbols->analysis,
			     (struct span){ digits, put_hex(digits, address) - digits });
}

static struct process *process_of(struct symbols *symbols, const struct thread *thread)
{
	u64 key = thread_process(thread);

	return map_get(&symbols->processes, key, struct process);
}

static struct image *image_of(struct symbols *symbols, const struct mapping *mapping)
{
	const char *key[] = { mapping->path, mapping->build_id };
	struct image **image = map_look(&symbols->images, key);

	if (!image) {
		image = map_get(&symbols->images, key, struct image *);
		*image = image_find(mapping->path, mapping->build_id);
	}
	return *image;
}

static char *name_from_disk(struct symbols *symbols, const struct mapping *mapping, u64 place)
{
	struct image *image = image_of(symbols, mapping);
	const struct symbol *symbol;

	if (!image)
		return NULL;
	symbol = image_function_at(image,
				   mapping->from_lttng ? place : image_address_of(image, place));
	return symbol ? symbol_demangle(symbol->name) : NULL;
}

static const char *look_up(struct symbols *symbols, const struct process *process, u64 address)
{
	const struct range *found = ranges_find(&process->mappings, address, 1);
	const struct mapping *mapping = found ? found->value : NULL;
	autofree char *name = NULL;
	u64 place;

	if (!mapping)
		return hex_name(symbols, address);
	place = address - mapping->start + mapping->offset;
	found = mapping->functions ? ranges_find(mapping->functions, place, 1) : NULL;
	if (found)
		return found->value;
	name = name_from_disk(symbols, mapping, place);
	if (!name)
		name = string_printf(*mapping->path == '[' ? "%s" : "[%s]",
				     basename(mapping->path));
	return analysis_name(symbols->analysis, span_of(name));
}

const char *symbols_user_name(struct symbols *symbols, const struct thread *thread, u64 address)
{
	struct process *process = process_of(symbols, thread);
	const char **name;

	/* A child that has announced no mappings still has its parent's. */
	if (!process->mappings.tree && thread->parent)
		process = process_of(symbols, thread->parent);
	if (process->names.count == NAMES_CACHED_MAX)
		map_free(&process->names);
	name = map_get(&process->names, address, const char *);
	return *name = *name ?: look_up(symbols, process, address);
}

const char *symbols_kernel_name(struct symbols *symbols, u32 host, u64 address)
{
	const struct range *range = ranges_find(vector_reach(&symbols->kernels, host), address, 1);

	return range ? range->value : hex_name(symbols, address);
}

static struct ranges *functions_of(struct symbols *symbols, const struct hit *hit)
{
	u64 key[] = { hit->thread->host, hit_integer(hit, FILE_KEY) };

	return map_get(&symbols->files, key, struct ranges);
}

static void take_mapping(void *state, const struct hit *hit)
{
	struct symbols *symbols = state;
	struct process *process = process_of(symbols, hit->thread);
	bool fixed = hit->fields[RELOCATED] && !hit_integer(hit, RELOCATED);
	struct mapping mapping = {
		.start = hit_integer(hit, START),
		.offset = hit_integer(hit, fixed ? START : OFFSET),
		.from_lttng = !hit->fields[OFFSET],
		.path = hit_name(hit, PATH),
		.build_id = hit_name(hit, BUILD_ID),
		.functions = hit->fields[FILE_KEY] ? functions_of(symbols, hit) : NULL,
	};

	ranges_add(&process->mappings, mapping.start, hit_integer(hit, SIZE),
		   (void *)map_intern(&symbols->mappings,
				      (struct span){ (char *)&mapping, sizeof(mapping) }));
	map_free(&process->names);
}

static void take_function(void *symbols, const struct hit *hit)
{
	ranges_add(functions_of(symbols, hit), hit_integer(hit, START), hit_integer(hit, SIZE),
		   (void *)hit_name(hit, 2));
}

static void take_kernel_symbol(void *state, const struct hit *hit)
{
	struct symbols *symbols = state;
	struct ranges *kernel = vector_reach(&symbols->kernels, hit->thread->host);

	ranges_add(kernel, hit_integer(hit, START), hit_integer(hit, SIZE),
		   (void *)hit_name(hit, 2));
}

struct symbols *symbols_new(struct analysis *analysis)
{
	static const struct handler handlers[] = {
		{ "{symbols,function}:mapping",
		  take_mapping,
		  { "start", "size", "offset", "file", "path", "build_id" },
		  true },
		{ "lttng_ust_statedump:bin_info lttng_ust_lib:load",
		  take_mapping,
		  { "baddr", "memsz", [PATH] = "path", [RELOCATED] = "is_pic" },
		  true },
		{ "symbols:function", take_function, { "offset", "size", "name", "file" }, true },
		{ "lttng_statedump_kernel_symbol",
		  take_kernel_symbol,
		  { "addr", "size", "name" },
		  true },
		{},
	};
	struct symbols *symbols = analysis_alloc(analysis, sizeof(*symbols));

	symbols->analysis = analysis;
	analysis_listen(analysis, handlers, symbols);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	vector_for_each(kernel, &symbols->kernels)
		ranges_free(kernel);
	map_for_each(struct process, process, &symbols->processes) {
		ranges_free(&process->mappings);
		map_free(&process->names);
	}
	map_for_each(struct ranges, functions, &symbols->files)
		ranges_free(functions);
	map_for_each(struct image *, image, &symbols->images)
		image_cleanup(image);
	free(symbols->kernels.items);
	map_free(&symbols->processes);
	map_free(&symbols->files);
	map_free(&symbols->images);
	map_free(&symbols->mappings);
}
