// SPDX-License-Identifier: MIT
/* Finds the sub-traces and stream files under a folder, and strings the files into streams. */
#include <search.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/trace/stream.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/ctf/packet.h"

static void index_host(struct trace *trace, struct schema *schema)
{
	for (schema->host_index = 0; schema->host_index < trace->hosts.count; schema->host_index++)
		if (string_is(trace->hosts.items[schema->host_index], schema->host))
			return;
	*vector_add(&trace->hosts) = schema->host;
}

static int load_schema(struct trace *trace, struct schema *schema)
{
	size_t known = schema->compiled;
	int error = schema_load(schema);

	for (; known < schema->compiled; known++) {
		schema->events.items[known]->index = trace->classes.count;
		*vector_add(&trace->classes) = schema->events.items[known];
	}
	vector_for_each(stream, &trace->streams)
		if ((*stream)->packet.class)
			stream_load_classes(*stream);
	if (schema->streams.count)
		index_host(trace, schema);
	return error;
}

/* Rereading for each of many bad ids would take for ever, so only a changed size counts. */
void trace_reload_schema(struct trace *trace, struct schema *schema)
{
	autofree char *path = string_printf("%s/metadata", schema->folder);
	struct stat status;

	if (stat(path, &status) || status.st_size == schema->file_size)
		return;
	schema->file_size = status.st_size;
	if (load_schema(trace, schema) && !trace->options.follow_margin && !schema->unfinished)
		trace_note_damage(trace, path, schema->parsed, failure());
}

static struct schema *schema_in(struct trace *trace, const char *folder, bool unfinished)
{
	autofree char *path = string_printf("%s/metadata", folder);
	struct schema *schema;
	struct stat status;

	vector_for_each(known, &trace->schemas)
		if (string_is((*known)->folder, folder))
			return *known;
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	schema = *vector_add(&trace->schemas) = zalloc(sizeof(*schema));
	schema->folder = string_copy(folder);
	schema->frequency = SECOND;
	schema->host = "";
	schema->unfinished = unfinished;
	trace_reload_schema(trace, schema);
	return schema;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void add_file(struct trace *trace, struct schema *schema, const char *path)
{
	struct stream_file *file = *vector_add(&trace->files) = zalloc(sizeof(*file));

	file->path = string_copy(path);
	file->schema = schema;
	tsearch(file->path, &trace->known_paths, compare_paths);
}

/* A writer locks the top folder, and marks it until it has finished. */
static bool is_unfinished(struct trace *trace, int folder)
{
	bool locked;

	if (faccessat(folder, CTF_UNFINISHED_MARK, F_OK, 0))
		return false;
	locked = flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
	trace->being_written |= locked;
	if (!locked && !trace->options.follow_margin &&
	    !faccessat(folder, CTF_UNFINISHED_MARK, F_OK, 0)) {
		trace->cut_off = true;
		trace->gaps++;
	}
	flock(folder, LOCK_UN);
	return true;
}

static int scan_folder(struct trace *trace, const char *folder, int depth, bool unfinished)
{
	autoclosedir DIR *entries = opendir(folder);
	struct schema *schema;

	if (!entries)
		return fail_errno("cannot open the trace '%s'", folder);
	unfinished |= is_unfinished(trace, dirfd(entries));
	schema = schema_in(trace, folder, unfinished);
	for (const char *name; (name = folder_next(entries));) {
		autofree char *path = string_printf("%s/%s", folder, name);
		struct stat status;

		if (*name == '.' || string_is(name, "metadata") ||
		    tfind(path, &trace->known_paths, compare_paths) || lstat(path, &status))
			continue;
		/* Links to folders are not followed: they can loop. */
		if (S_ISDIR(status.st_mode) && depth < TRACE_DEPTH_MAX) {
			if (scan_folder(trace, path, depth + 1, unfinished) == -EACCES &&
			    !trace->ticks)
				trace_note_damage(trace, path, 0, strerror(EACCES));
		} else if (schema && !stat(path, &status) && S_ISREG(status.st_mode)) {
			add_file(trace, schema, path);
		}
	}
	return 0;
}

static void measure(struct trace *trace, struct stream_file *file)
{
	u64 *past = &file->past_sizes[trace->ticks % GROWTH_TICKS];
	struct stat status;

	if (!stat(file->path, &status) && (u64)status.st_size > file->size) {
		trace->size += status.st_size - file->size;
		file->size = status.st_size;
	}
	file->ripe_size = *past;
	*past = file->size;
}

struct arrival {
	struct stream_file *file;
	struct packet packet;
};

/* Rotation and size limits cut one stream into files, which may be in several folders. */
static struct stream *stream_continued_by(struct trace *trace, const struct arrival *arrival)
{
	const struct schema *schema = arrival->file->schema;

	if (!arrival->packet.class || arrival->packet.instance == NOT_GIVEN || !schema->has_uuid)
		return NULL;
	vector_for_each(known, &trace->streams) {
		struct stream *stream = *known;

		if (stream->instance == arrival->packet.instance &&
		    stream->stream_id == arrival->packet.class->id &&
		    !memcmp(stream->files.items[0]->schema->uuid, schema->uuid, UUID_SIZE))
			return stream;
	}
	return NULL;
}

static void place_file(struct trace *trace, const struct arrival *arrival)
{
	struct stream *stream = stream_continued_by(trace, arrival);
	const struct packet *packet = &arrival->packet;

	if (!stream) {
		stream = zalloc(sizeof(*stream));
		stream->trace = trace;
		stream->number = trace->streams.count;
		stream->instance = packet->class ? packet->instance : NOT_GIVEN;
		stream->stream_id = packet->class ? packet->class->id : 0;
		*vector_add(&trace->streams) = stream;
	}
	*vector_add(&stream->files) = arrival->file;
	arrival->file->placed = true;
}

static int compare_arrivals(const void *left, const void *right)
{
	const struct arrival *a = left, *b = right;

	if (a->file->begin != b->file->begin)
		return a->file->begin < b->file->begin ? -1 : 1;
	return strverscmp(a->file->path, b->file->path);
}

/* False while a growing file has no whole header yet. A bad one is reported by its stream. */
static bool read_first_packet(struct trace *trace, struct arrival *arrival)
{
	struct window window = {};
	int error = packet_read(trace, &window, arrival->file, 0, &arrival->packet);

	window_close(&window);
	if (error)
		arrival->packet.class = NULL;
	else
		arrival->file->begin = schema_time(arrival->file->schema, arrival->packet.begin);
	return error != -EAGAIN || !trace->options.follow_margin;
}

int trace_scan(struct trace *trace, bool find_new)
{
	autofree VECTOR(struct arrival) arrivals = {};
	int error = 0;

	if (find_new) {
		trace->being_written = false;
		error = scan_folder(trace, trace->path, 0, false);
	}
	vector_for_each(file, &trace->files) {
		struct arrival arrival = { *file };

		measure(trace, *file);
		if (!(*file)->placed && (*file)->size && read_first_packet(trace, &arrival))
			*vector_add(&arrivals) = arrival;
	}
	if (arrivals.count)
		qsort(arrivals.items, arrivals.count, sizeof(struct arrival), compare_arrivals);
	vector_for_each(arrival, &arrivals)
		place_file(trace, arrival);
	trace->started = false;
	return error;
}
