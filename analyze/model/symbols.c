// SPDX-License-Identifier: MIT
/*
 * A user address gets its name from the first of these that has one: the functions that the trace
 * lists for the mapped file, the same file on this host, the file's name, and the address in hex.
 */
#include "analyze/model/symbols.h"

#include "analyze/write/digits.h"
#include "common/base/ranges.h"
#include "common/elf/image.h"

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

struct file_mapping {
	u64 start;
	u64 offset;	/* of `start` in the file; or its ELF address, if `by_address` */
	u64 by_address; /* a u64, since a map key must have no padding */
	const char *path;
	const char *build_id;
	const struct ranges *functions; /* by offset in the file; or NULL */
};

/* The mappings of one process between two execs. */
struct memory_layout {
	struct ranges mappings;
	struct ranges segments;		 /* from the locks helper; these include data segments */
	struct memory_layout *inherited; /* its parent's, used until it has mappings of its own */
	struct map names;		 /* by address */
};

struct symbol_table {
	struct analysis *analysis;
	struct map kernels; /* ranges, by host */
	struct map layouts;
	struct map files;    /* ranges, by host and the trace's key */
	struct map images;   /* by path and build id */
	struct map mappings; /* each different one, once */
};

static const char *hex_name(struct symbol_table *symbols, u64 address)
{
	char digits[DIGITS_ROOM];

	if (address == STACK_CUT)
		return analysis_name(symbols->analysis, span_of("[cut]"));
	return analysis_name(symbols->analysis,
			     (struct span){ digits, put_hex(digits, address) - digits });
}

static struct memory_layout *layout_of(struct symbol_table *symbols, const struct thread *thread)
{
	u64 key[] = { (uintptr_t)thread->process, thread->process->execs };

	return map_get(&symbols->layouts, key, struct memory_layout);
}

static struct memory_layout *layout_in_use(struct symbol_table *symbols,
					   const struct thread *thread)
{
	struct memory_layout *layout = layout_of(symbols, thread);

	return layout->mappings.tree || layout->segments.tree ? layout :
	       layout->inherited			      ?:
								layout;
}

static struct image *image_of(struct symbol_table *symbols, const struct file_mapping *mapping)
{
	const char *key[] = { mapping->path, mapping->build_id };
	struct image **image = map_look(&symbols->images, key);

	if (!image) {
		image = map_get(&symbols->images, key, struct image *);
		*image = image_find(mapping->path, mapping->build_id);
	}
	return *image;
}

static char *name_from_disk(struct symbol_table *symbols, const struct file_mapping *mapping,
			    u64 place)
{
	struct image *image = image_of(symbols, mapping);
	const struct symbol *symbol;

	if (!image)
		return NULL;
	symbol = image_function_at(image,
				   mapping->by_address ? place : image_address_of(image, place));
	return symbol ? symbol_demangle(symbol->name) : NULL;
}

static const char *look_up(struct symbol_table *symbols, const struct memory_layout *layout,
			   u64 address)
{
	const struct range *found = ranges_find(&layout->mappings, address, 1) ?:
					    ranges_find(&layout->segments, address, 1);
	const struct file_mapping *mapping = found ? found->value : NULL;
	autofree char *name = NULL;
	u64 place;

	if (!mapping)
		return hex_name(symbols, address);
	place = address - mapping->start + mapping->offset;
	found = mapping->functions ? ranges_find(mapping->functions, place, 1) : NULL;
	if (found)
		return found->value;
	name = name_from_disk(symbols, mapping, place);
	if (name)
		return analysis_name(symbols->analysis, span_of(name));
	return analysis_printf(symbols->analysis, *mapping->path == '[' ? "%s" : "[%s]",
			       basename(mapping->path));
}

const char *symbols_user_name(struct symbol_table *symbols, const struct thread *thread,
			      u64 address)
{
	struct memory_layout *layout = layout_in_use(symbols, thread);
	const char **name;

	if (layout->names.count == NAMES_CACHED_MAX)
		map_free(&layout->names);
	name = map_get(&layout->names, address, const char *);
	return *name = *name ?: look_up(symbols, layout, address);
}

static const struct file_mapping *segment_at(struct symbol_table *symbols,
					     const struct thread *thread, u64 address)
{
	const struct range *found =
		ranges_find(&layout_in_use(symbols, thread)->segments, address, 1);

	return found ? found->value : NULL;
}

const char *symbols_place_name(struct symbol_table *symbols, const struct thread *thread,
			       u64 address)
{
	const char *name = symbols_user_name(symbols, thread, address);
	const struct file_mapping *mapping = segment_at(symbols, thread, address);

	if (*name != '[' || !mapping)
		return name;
	return analysis_printf(symbols->analysis, "[%s+0x%llx]", basename(mapping->path),
			       address - mapping->start + mapping->offset);
}

const char *symbols_object_name(struct symbol_table *symbols, const struct thread *thread,
				u64 address)
{
	const struct file_mapping *mapping = segment_at(symbols, thread, address);
	struct image *image = mapping ? image_of(symbols, mapping) : NULL;
	u64 place = mapping ? address - mapping->start + mapping->offset : 0;
	const struct symbol *symbol = image ? image_object_at(image, place) : NULL;
	autofree char *name = symbol ? symbol_demangle(symbol->name) : NULL;

	if (!name)
		return NULL;
	if (place != symbol->address)
		return analysis_printf(symbols->analysis, "%s+0x%llx", name,
				       place - symbol->address);
	return analysis_name(symbols->analysis, span_of(name));
}

const char *symbols_kernel_name(struct symbol_table *symbols, u32 host, u64 address)
{
	const struct range *range =
		ranges_find(map_get(&symbols->kernels, host, struct ranges), address, 1);

	return range ? range->value : hex_name(symbols, address);
}

static struct ranges *functions_of(struct symbol_table *symbols, const struct hit *hit)
{
	u64 key[] = { hit->host->index, hit_integer(hit, FILE_KEY) };

	return map_get(&symbols->files, key, struct ranges);
}

/* A trace repeats mappings. Only a real change clears the cache of names. */
static void add_mapping(struct symbol_table *symbols, struct memory_layout *layout,
			struct ranges *ranges, const struct file_mapping *mapping, u64 size)
{
	void *kept = (void *)map_intern(&symbols->mappings,
					(struct span){ (const char *)mapping, sizeof(*mapping) });
	const struct range *known = ranges_find(ranges, mapping->start, 1);

	if (known && known->value == kept && known->end - known->start == size)
		return;
	if (*mapping->path || ranges == &layout->mappings)
		ranges_add(ranges, mapping->start, size, kept);
	else
		ranges_remove(ranges, mapping->start, size, NULL);
	map_free(&layout->names);
}

static void on_segment(void *symbols, const struct hit *hit)
{
	struct memory_layout *layout = layout_of(symbols, hit->thread);

	add_mapping(symbols, layout, &layout->segments,
		    &(struct file_mapping){ hit_integer(hit, START), hit_integer(hit, OFFSET), true,
					    hit_name(hit, PATH), hit_name(hit, BUILD_ID) },
		    hit_integer(hit, SIZE));
}

static void on_fork(void *symbols, const struct hit *hit)
{
	const struct thread *child = thread_find(hit->analysis, hit->host, 0, hit_integer(hit, 0));
	struct memory_layout *parents = layout_in_use(symbols, hit->thread);

	if (child && child->process != hit->thread->process &&
	    (parents->mappings.tree || parents->segments.tree))
		layout_of(symbols, child)->inherited = parents;
}

static void on_mapping(void *state, const struct hit *hit)
{
	struct symbol_table *symbols = state;
	struct memory_layout *layout = layout_of(symbols, hit->thread);
	bool fixed = hit->fields[RELOCATED] && !hit_integer(hit, RELOCATED);
	struct file_mapping mapping = {
		.start = hit_integer(hit, START),
		.offset = hit_integer(hit, fixed ? START : OFFSET),
		.by_address = !hit->fields[OFFSET],
		.path = hit_name(hit, PATH),
		.build_id = hit_name(hit, BUILD_ID),
		.functions = hit->fields[FILE_KEY] ? functions_of(symbols, hit) : NULL,
	};

	add_mapping(symbols, layout, &layout->mappings, &mapping, hit_integer(hit, SIZE));
}

static void on_function(void *symbols, const struct hit *hit)
{
	ranges_add(functions_of(symbols, hit), hit_integer(hit, START), hit_integer(hit, SIZE),
		   (void *)hit_name(hit, 2));
}

static void on_kernel_symbol(void *state, const struct hit *hit)
{
	struct symbol_table *symbols = state;
	struct ranges *kernel = map_get(&symbols->kernels, hit->host->index, struct ranges);

	ranges_add(kernel, hit_integer(hit, START), hit_integer(hit, SIZE),
		   (void *)hit_name(hit, 2));
}

static void release_ranges(void *ranges)
{
	ranges_free(ranges);
}

static void release_image(void *image)
{
	cleanup_image_close(image);
}

static void release_layout(void *object)
{
	struct memory_layout *layout = object;

	ranges_free(&layout->mappings);
	ranges_free(&layout->segments);
	map_free(&layout->names);
}

struct symbol_table *symbols_new(struct analysis *analysis)
{
	struct symbol_table *symbols = pool_alloc(&analysis->pool, sizeof(*symbols));

	symbols->analysis = analysis;
	pool_own_map(&analysis->pool, &symbols->kernels, release_ranges);
	pool_own_map(&analysis->pool, &symbols->files, release_ranges);
	pool_own_map(&analysis->pool, &symbols->images, release_image);
	pool_own_map(&analysis->pool, &symbols->layouts, release_layout);
	pool_own_map(&analysis->pool, &symbols->mappings, NULL);
	analysis_listen(
		analysis, symbols,
		HANDLE_ALL("{symbols,function}:mapping", on_mapping, "start", "size", "offset",
			   "file", "path", "build_id"),
		HANDLE_ALL("lttng_ust_statedump:bin_info lttng_ust_lib:load", on_mapping, "baddr",
			   "memsz", [PATH] = "path", [RELOCATED] = "is_pic"),
		HANDLE_ALL("pthread:mapping", on_segment, "start", "size",
			   "address", [PATH] = "path", "build_id"),
		HANDLE_ALL("sched_process_fork", on_fork, "child_tid"),
		HANDLE_ALL("symbols:function", on_function, "offset", "size", "name", "file"),
		HANDLE_ALL("lttng_statedump_kernel_symbol", on_kernel_symbol, "addr", "size",
			   "name"));
	return symbols;
}
