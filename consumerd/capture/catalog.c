// SPDX-License-Identifier: MIT
#include "consumerd/capture/catalog.h"

#include "common/tracefs/kallsyms.h"
#include "consumerd/capture/held.h"
#include "consumerd/capture/jit.h"
#include "consumerd/drain/buffer.h"

#define FILES_MAX 1024 /* each holds a descriptor; past this, the catalog starts again */
#define SEEN_BITS 15
#define TEXT_MAX 4095
#define LEAD_TICKS 256 /* enough to come first once times are rounded to nanoseconds */

enum entry {
	MAPPING,
	FUNCTION,
	KERNEL_FUNCTION,
	ENTRIES
};

/* A name that is learnt after its stacks is dated to the start, in a ring of its own. */
enum {
	RING_TIMELY,
	RING_BACKDATED
};

static const struct {
	const char *name;
	const char *numbers[5];
	const char *texts[3];
} entries[ENTRIES] = {
	[MAPPING] = { "symbols:mapping",
		      { "start", "size", "offset", "file" },
		      { "path", "build_id" } },
	[FUNCTION] = { "symbols:function", { "file", "offset", "size" }, { "name" } },
	[KERNEL_FUNCTION] = { "lttng_statedump_kernel_symbol",
			      { "addr", "size" },
			      { "name", "module" } },
};

struct catalog {
	struct session *session;
	struct buffer *buffer;
	struct text record;
	u64 generation;
	VECTOR(struct code_file *) files;
	held_files held;
	struct kallsyms kernel;
	u8 *kernel_written;
	u64 seen[1 << SEEN_BITS]; /* addresses looked up lately, which spares most searches */
};

static struct ctf_schema *schema_of(enum entry entry)
{
	struct ctf_schema *schema = ctf_schema_new(entries[entry].name);

	for (const char *const *name = entries[entry].numbers; *name; name++)
		ctf_add_scalar(schema, *name, string_is(*name, "size") ? 8 : 8 | WISP_SCALAR_HEX);
	for (const char *const *name = entries[entry].texts; *name; name++)
		ctf_add_string(schema, *name);
	return schema;
}

static void hold_target(struct catalog *catalog)
{
	const struct target *target = &catalog->session->target;
	ACT_AS(&catalog->session->owner);

	if (target->pid && !target->launched)
		held_take(&catalog->held, target->pid);
}

int catalog_open(struct channel *channel, struct catalog **result)
{
	struct buffer_spec spec = { "symbols",
				    "ust",
				    { 1, 2, .subbuf_shift = 18, 64, channel->geometry.overwrite },
				    ctf_schema_new("contexts") };
	bool namespaced = processes_namespaced(&(struct stat){});
	struct catalog *catalog;
	struct buffer *buffer;
	int error;

	ctf_add_scalar(spec.contexts, namespaced ? "vpid" : "pid", 4 | WISP_SCALAR_SIGNED);
	ctf_add_scalar(spec.contexts, namespaced ? "vtid" : "tid", 4 | WISP_SCALAR_SIGNED);
	error = buffer_create(channel, &spec, &buffer);
	if (error)
		return error;
	for (int entry = 0; entry < ENTRIES; entry++)
		buffer_declare(buffer, entry, schema_of(entry));
	catalog = *result = zalloc(sizeof(*catalog));
	catalog->session = channel->session;
	catalog->buffer = buffer;
	catalog->generation = 1;
	hold_target(catalog);
	return 0;
}

/* Without a witness, it is backdated. */
static void put(struct catalog *catalog, const struct witness *witness, enum entry entry,
		const u64 *numbers, const char *const *texts)
{
	u32 ids[] = { witness ? witness->process->id : 0, witness ? witness->tid : 0 };
	struct text *record = &catalog->record;

	record->length = 0;
	text_add(record, ids, sizeof(ids));
	for (int i = 0; entries[entry].numbers[i]; i++)
		text_add(record, &numbers[i], sizeof(u64));
	for (int i = 0; entries[entry].texts[i]; i++) {
		text_add(record, texts[i], strnlen(texts[i], TEXT_MAX));
		text_add(record, "", 1);
	}
	buffer_write(catalog->buffer, witness ? RING_TIMELY : RING_BACKDATED, entry,
		     witness ? witness->time - LEAD_TICKS : 0, record->bytes, record->length);
}

struct naming {
	struct catalog *catalog;
	const struct witness *witness;
	const struct code_file *file;
};

static void put_function(void *data, u64 offset, u64 size, const char *name)
{
	const struct naming *naming = data;

	put(naming->catalog, naming->witness, FUNCTION, (u64[]){ naming->file->key, offset, size },
	    &name);
}

static void resolve_compiled(struct catalog *catalog, const struct code_file *file)
{
	ACT_AS(&catalog->session->owner);

	jit_resolve(file->jit, put_function, &(struct naming){ catalog, NULL, file });
}

void catalog_flush(struct catalog *catalog)
{
	vector_for_each(file, &catalog->files)
		if ((*file)->jit)
			resolve_compiled(catalog, *file);
}

void catalog_forget(struct catalog *catalog)
{
	catalog_flush(catalog);
	vector_for_each(file, &catalog->files) {
		unwinder_free((*file)->unwinder);
		image_close((*file)->image);
		jit_free((*file)->jit);
		free((*file)->written);
		free(*file);
	}
	free(steal(catalog->files.items));
	catalog->files.count = 0;
	catalog->generation++;
	if (catalog->kernel_written)
		memset(catalog->kernel_written, 0, catalog->kernel.symbols.count);
	memset(catalog->seen, 0, sizeof(catalog->seen));
}

void catalog_close(struct catalog *catalog)
{
	if (!catalog)
		return;
	catalog_forget(catalog);
	held_free(&catalog->held);
	kallsyms_free(&catalog->kernel);
	free(catalog->kernel_written);
	buffer_destroy(catalog->buffer);
	text_free(&catalog->record);
	free(catalog);
}

static struct code_file *file_with_key(struct catalog *catalog, u64 key)
{
	vector_for_each(file, &catalog->files)
		if ((*file)->key == key)
			return *file;
	return *vector_add(&catalog->files) =
		       copy_of(&(struct code_file){ key }, sizeof(struct code_file));
}

/* Takes the image. Files that cannot be read share one entry, which names nothing. */
static struct code_file *file_of_image(struct catalog *catalog, struct image *image)
{
	struct code_file *file = file_with_key(catalog, image ? image->key : 0);

	if (file->image || !image) {
		image_close(image);
		return file;
	}
	image_load_symbols(image);
	file->image = image;
	file->unwinder = unwinder_new(image);
	file->written = zalloc(image->symbols.count + 1);
	return file;
}

static bool is_compiled(const struct code_map *map)
{
	return !map->inode || string_after(map->path, "/memfd:") ||
	       string_after(map->path, "/dev/zero");
}

static struct code_file *open_file(struct catalog *catalog, struct process *process,
				   const struct code_map *map)
{
	ACT_AS(&catalog->session->owner);
	struct image *image;
	struct code_file *file;

	if (string_is(map->path, "[vdso]"))
		return file_of_image(catalog, image_of_vdso());
	image = map->inode ? held_open_mapped(&catalog->held, process->id, map) : NULL;
	if (image || !is_compiled(map))
		return file_of_image(catalog, image);
	file = file_with_key(catalog, 1ULL << 63 | process->id);
	if (!file->jit) {
		process_find_owner(process);
		file->jit = jit_new(process->id, process->uid);
	}
	return file;
}

const struct code_file *catalog_file(struct catalog *catalog, const struct witness *witness,
				     struct mapping *mapping)
{
	const struct code_map *map = &mapping->map;
	struct code_file *file;

	if (likely(mapping->generation == catalog->generation))
		return mapping->file;
	if (catalog->files.count >= FILES_MAX)
		catalog_forget(catalog);
	file = mapping->file = open_file(catalog, witness->process, map);
	mapping->generation = catalog->generation;
	put(catalog, witness, MAPPING,
	    (u64[]){ map->start, map->end - map->start, file->jit ? map->start : map->offset,
		     file->key },
	    (const char *[]){ *map->path ? map->path : "jit",
			      file->image ? file->image->build_id : "" });
	return file;
}

static bool seen_lately(struct catalog *catalog, u64 key)
{
	u64 *slot = &catalog->seen[key * 0x9e3779b97f4a7c15 >> (64 - SEEN_BITS)], before = *slot;

	*slot = key;
	return before == key;
}

static void name_function(struct naming *naming, u64 offset)
{
	struct image *image = naming->file->image;
	u64 address = image_address_of(image, offset);
	const struct symbol *symbol = image_function_at(image, address);
	autofree char *name = NULL;

	if (!symbol || naming->file->written[symbol - image->symbols.items])
		return;
	naming->file->written[symbol - image->symbols.items] = true;
	name = symbol_demangle(symbol->name);
	put_function(naming, offset - (address - symbol->address), max(symbol->size, 1), name);
}

void catalog_address(struct catalog *catalog, const struct witness *witness,
		     const struct mapping *mapping, u64 address)
{
	const struct code_file *file = mapping->file;
	u64 offset = file->jit ? address : address - mapping->map.start + mapping->map.offset;

	if (likely(seen_lately(catalog, file->key * 0x9e3779b97f4a7c15 + offset)))
		return;
	if (file->image)
		name_function(&(struct naming){ catalog, witness, file }, offset);
	else if (file->jit && jit_want(file->jit, address))
		resolve_compiled(catalog, file);
}

void catalog_load_kernel(struct catalog *catalog)
{
	if (catalog->kernel_written)
		return;
	kallsyms_load(&catalog->kernel);
	catalog->kernel_written = zalloc(catalog->kernel.symbols.count + 1);
}

void catalog_reload_kernel(struct catalog *catalog)
{
	if (!catalog->kernel_written)
		return;
	kallsyms_free(&catalog->kernel);
	free(steal(catalog->kernel_written));
	memset(catalog->seen, 0, sizeof(catalog->seen));
	catalog_load_kernel(catalog);
}

void catalog_kernel_address(struct catalog *catalog, const struct witness *witness, u64 address)
{
	const struct kallsym *symbol;

	if (likely(seen_lately(catalog, address)))
		return;
	catalog_load_kernel(catalog);
	symbol = kallsyms_find(&catalog->kernel, address);
	if (!symbol || catalog->kernel_written[symbol - catalog->kernel.symbols.items])
		return;
	catalog->kernel_written[symbol - catalog->kernel.symbols.items] = true;
	put(catalog, witness, KERNEL_FUNCTION,
	    (u64[]){ symbol->address, symbol[1].address - symbol->address },
	    (const char *[]){ symbol->name, symbol->module });
}
