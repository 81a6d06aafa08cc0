// SPDX-License-Identifier: MIT
#include "consumerd/capture/symbols.h"

#include <sys/stat.h>

#include "common/base/units.h"
#include "common/elf/binaries.h"
#include "common/proc/namespace.h"
#include "consumerd/capture/held_files.h"
#include "consumerd/capture/jit.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/budget.h"

/* Past either of these, it starts again. Each file holds a descriptor. */
#define FILES_MAX 1024
#define WRITTEN_MAX 131072

#define LARGE_FILE MIB /* a smaller one loads in a millisecond or two */
#define TEXT_MAX 4095
#define LEAD_TICKS 256 /* enough to come first once times are rounded to nanoseconds */

enum symbol_event {
	MAPPING,
	FUNCTION,
	KERNEL_SYMBOL,
};

/* The events that have been written, by their kind and what tells them apart. */
struct written_key {
	u64 event, owner, start, end;
};

struct written {
	u64 groups;		/* a bit for each whose ring has it */
	struct code_file *file; /* of a mapping */
};

struct symbols {
	struct target *target;
	struct buffer *buffer;
	struct text record;
	struct map files; /* by key */
	struct map written;
	held_files held;
};

static struct ctf_schema *schema_of(const char *name, const char *const *numbers,
				    const char *const *texts)
{
	struct ctf_schema *schema = ctf_schema_new(name);

	for (; *numbers; numbers++)
		ctf_add_scalar(schema, *numbers,
			       string_is(*numbers, "size") ? 8 : 8 | WISP_SCALAR_HEX);
	for (; *texts; texts++)
		ctf_add_string(schema, *texts);
	return schema;
}

static void declare_events(struct buffer *buffer)
{
	buffer_declare(buffer, MAPPING,
		       schema_of("symbols:mapping",
				 (const char *[]){ "start", "size", "offset", "file", NULL },
				 (const char *[]){ "path", "build_id", NULL }));
	buffer_declare(buffer, FUNCTION,
		       schema_of("symbols:function",
				 (const char *[]){ "file", "offset", "size", NULL },
				 (const char *[]){ "name", NULL }));
	buffer_declare(buffer, KERNEL_SYMBOL, kernel_symbol_schema());
}

int symbols_open(struct channel *channel, struct symbols **result)
{
	struct target *target = channel->session->target;
	struct buffer_spec spec = { "symbols", "ust", budget_symbol_rings(channel->session),
				    ctf_schema_new("contexts") };
	bool namespaced = processes_namespaced(&(struct stat){});
	struct buffer *buffer;
	int error;

	ctf_add_scalar(spec.contexts, namespaced ? "vpid" : "pid", WISP_S32);
	ctf_add_scalar(spec.contexts, namespaced ? "vtid" : "tid", WISP_S32);
	error = buffer_create(channel, &spec, &buffer);
	if (error)
		return error;
	declare_events(buffer);
	*result = copy_of(&(struct symbols){ target, buffer }, sizeof(**result));
	if (target_is_attached(target) || target->cgroup) {
		autofree pid_list processes = {};
		ACT_AS(&channel->session->owner);

		target_processes(target, &processes);
		held_take(&(*result)->held, &processes);
	}
	return 0;
}

/* Without a context, the event is dated to the start, in the last ring. */
static struct text *begin_event(struct symbols *symbols, const struct sample_context *context)
{
	u32 ids[] = { context ? context->pid : 0, context ? context->tid : 0 };

	symbols->record.length = 0;
	text_add(&symbols->record, ids, sizeof(ids));
	return &symbols->record;
}

static void end_event(struct symbols *symbols, const struct sample_context *context,
		      enum symbol_event event)
{
	/* Each group has a ring, and the last is for names that come without a sample. */
	buffer_write(symbols->buffer, context ? context->group->number : topology()->groups, event,
		     context ? context->time - LEAD_TICKS : 0, symbols->record.bytes,
		     symbols->record.length);
}

static void add_string(struct text *record, const char *string)
{
	text_add(record, string, strnlen(string, TEXT_MAX));
	text_add(record, "", 1);
}

/* Returns whether the context's group has yet to write it, which the caller then does. */
static bool claim(struct written *written, const struct sample_context *context)
{
	u64 bit = 1ULL << context->group->number, before = written->groups;

	written->groups |= bit;
	return !(before & bit);
}

static struct written *find_written(struct symbols *symbols, struct written_key key)
{
	return map_get(&symbols->written, key, struct written);
}

struct function_sink {
	struct symbols *symbols;
	const struct sample_context *context;
	const struct code_file *file;
};

static void put_function(void *data, u64 offset, u64 size, const char *name)
{
	const struct function_sink *sink = data;
	struct text *record = begin_event(sink->symbols, sink->context);

	text_add(record, (u64[]){ sink->file->key, offset, size }, 3 * sizeof(u64));
	add_string(record, name);
	end_event(sink->symbols, sink->context, FUNCTION);
}

static void resolve_compiled(struct symbols *symbols, const struct code_file *file)
{
	ACT_AS(&symbols->target->session->owner);

	jit_resolve(file->jit, put_function, &(struct function_sink){ symbols, NULL, file });
}

void symbols_flush(struct symbols *symbols)
{
	map_for_each(struct code_file, file, &symbols->files)
		if (file->jit)
			resolve_compiled(symbols, file);
}

void symbols_forget(struct symbols *symbols)
{
	symbols_flush(symbols);
	map_for_each(struct code_file, file, &symbols->files)
		jit_free(steal(file->jit));
	map_free(&symbols->written);
}

static void close_files(struct symbols *symbols)
{
	symbols_forget(symbols);
	map_for_each(struct code_file, file, &symbols->files) {
		unwinder_free(file->unwinder);
		image_close(file->image);
	}
	map_free(&symbols->files);
}

void symbols_close(struct symbols *symbols)
{
	close_files(symbols);
	held_free(&symbols->held);
	buffer_destroy(symbols->buffer);
	text_free(&symbols->record);
	free(symbols);
}

static struct code_file *file_with_key(struct symbols *symbols, u64 key)
{
	struct code_file *file = map_get(&symbols->files, key, struct code_file);

	file->key = key;
	return file;
}

/* Takes the image. Files that cannot be read share one entry, which names nothing. */
static struct code_file *file_of_image(struct symbols *symbols, struct image *image)
{
	struct code_file *file = file_with_key(symbols, image ? image->key : 0);

	if (file->image || !image) {
		image_close(image);
		return file;
	}
	file->image = image;
	file->unwinder = unwinder_new(image);
	image_load_symbols(image);
	return file;
}

void symbols_preload(struct symbols *symbols)
{
	const struct target *target = symbols->target;
	ACT_AS(&target->session->owner);
	autobinaries struct binaries files = {};
	autofree image_list found = {};
	autofree pid_list processes = {};
	struct stat status;

	if (target->launched)
		binaries_add_program(&files, target->program ?: "", &found);
	else if (target->pid)
		*vector_add(&processes) = target->pid;
	else if (target->cgroup)
		target_processes(target, &processes);
	vector_for_each(pid, &processes)
		binaries_add_process(&files, *pid, &found);
	vector_for_each(image, &files.images)
		if (!fstat((*image)->fd, &status) && (u64)status.st_size > LARGE_FILE)
			unwinder_preload(file_of_image(symbols, steal(*image))->unwinder);
}

static struct code_file *open_file(struct symbols *symbols, const struct sample_context *context,
				   const struct code_map *map)
{
	ACT_AS(&symbols->target->session->owner);
	struct code_file *file;
	struct image *image;
	u32 uid, gid;

	if (string_is(map->path, "[vdso]"))
		return file_of_image(symbols, image_of_vdso());
	image = map->inode ? held_open_mapped(&symbols->held, context->pid, map) : NULL;
	if (image || !code_map_is_jit(map))
		return file_of_image(symbols, image);
	file = file_with_key(symbols, 1ULL << 63 | context->pid);
	if (!file->jit) {
		tasks_find_owner(&symbols->target->tasks, context->pid, context->perf_time, &uid,
				 &gid);
		file->jit = jit_new(context->pid, uid);
	}
	return file;
}

static void put_mapping(struct symbols *symbols, const struct sample_context *context,
			const struct code_map *map, const struct code_file *file)
{
	struct text *record = begin_event(symbols, context);

	text_add(record,
		 (u64[]){ map->start, map->end - map->start, file->jit ? map->start : map->offset,
			  file->key },
		 4 * sizeof(u64));
	add_string(record, *map->path ? map->path : "jit");
	add_string(record, file->image ? file->image->build_id : "");
	end_event(symbols, context, MAPPING);
}

static void name_function(struct function_sink *sink, u64 offset)
{
	const struct code_file *file = sink->file;
	u64 address = image_address_of(file->image, offset);
	const struct symbol *symbol = image_function_at(file->image, address);
	autofree char *name = NULL;

	if (!symbol || !claim(find_written(sink->symbols, (struct written_key){ FUNCTION, file->key,
										symbol->address }),
			      sink->context))
		return;
	name = symbol_demangle(symbol->name);
	put_function(sink, offset - (address - symbol->address), max(symbol->size, 1), name);
}

const struct code_file *symbols_name_user(struct symbols *symbols,
					  const struct sample_context *context, u64 space_id,
					  const struct code_map *map, u64 address)
{
	struct written *mapping;
	struct code_file *file;

	if (symbols->files.count >= FILES_MAX)
		close_files(symbols);
	if (symbols->written.count >= WRITTEN_MAX)
		map_free(&symbols->written);
	mapping = find_written(symbols,
			       (struct written_key){ MAPPING, space_id, map->start, map->end });
	file = mapping->file = mapping->file ?: open_file(symbols, context, map);
	if (claim(mapping, context))
		put_mapping(symbols, context, map, file);
	if (file->image)
		name_function(&(struct function_sink){ symbols, context, file },
			      address - map->start + map->offset);
	else if (file->jit && jit_want(file->jit, address))
		resolve_compiled(symbols, file);
	return file;
}

void symbols_name_kernel(struct symbols *symbols, const struct sample_context *context, u64 address)
{
	u64 start = kernel_symbol_encode(&symbols->target->kernel_symbols, address,
					 begin_event(symbols, context));

	if (start &&
	    claim(find_written(symbols, (struct written_key){ KERNEL_SYMBOL, 0, start }), context))
		end_event(symbols, context, KERNEL_SYMBOL);
}
