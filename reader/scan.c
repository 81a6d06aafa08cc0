// SPDX-License-Identifier: MIT
/* Finds the sub-traces and stream files under a folder. */
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/ctf/folder.h"
#include "common/ctf/packet.h"
#include "reader/stream.h"

static void index_host(struct trace *trace, struct schema *schema)
{
	u32 *number = pool_map_get_string(&trace->pool, &trace->known_hosts, schema->host, u32);

	if (!*number) {
		*pool_vector_add(&trace->pool, &trace->hosts) = schema->host;
		*number = trace->hosts.count;
	}
	schema->host_index = *number - 1;
	schema->is_indexed = true;
}

static int load_schema(struct trace *trace, struct schema *schema)
{
	size_t known = schema->compiled;
	int error = schema_load(schema);

	for (; known < schema->compiled; known++) {
		schema->events.items[known]->index = trace->classes.count;
		*pool_vector_add(&trace->pool, &trace->classes) = schema->events.items[known];
	}
	if (schema->is_indexed) {
		vector_for_each(stream, &trace->streams)
			if ((*stream)->packet.class)
				stream_load_classes(*stream);
	} else if (schema->streams.count) {
		index_host(trace, schema);
	}
	return error;
}

/* Reloads only if the file's size has changed, since a damaged stream has many bad ids. */
void trace_reload_schema(struct trace *trace, struct schema *schema)
{
	autofree char *path = NULL;
	struct statx status;
	struct inode inode;

	if (!inode_is_at(&schema->inode, AT_FDCWD, schema->folder, &status) &&
	    (trace_search(trace) ||
	     !inode_is_at(&schema->inode, AT_FDCWD, schema->folder, &status)))
		return;
	path = string_printf("%s/metadata", schema->folder);
	if (!inode_read(AT_FDCWD, path, &inode, &status) || status.stx_size == schema->file_size)
		return;
	schema->file_size = status.stx_size;
	if (load_schema(trace, schema) && !trace->options.follow_margin && !schema->unfinished) {
		trace_note_damage(trace, path, schema->parsed, failure());
		holes_note_unbounded(trace, schema, HOLE_DAMAGE);
	}
}

static void set_path(char **path, const char *found)
{
	if (string_is(*path, found))
		return;
	free(*path);
	*path = string_copy(found);
}

/* What the marker files in a folder, or in one above it, say. */
struct marks {
	bool unfinished;
	bool incomplete;
	bool locked; /* a writer is active, and may be removing old chunks */
};

static struct schema *schema_in(struct trace *trace, int at, const char *folder, struct marks marks)
{
	struct schema *schema, **known;
	struct statx status;
	struct inode inode;

	if (!inode_read(at, "metadata", &inode, &status) || !S_ISREG(status.stx_mode) ||
	    !inode_read(at, "", &inode, &status))
		return NULL;
	known = pool_map_get(&trace->pool, &trace->known_folders, inode, struct schema *);
	if (*known) {
		set_path(&(*known)->folder, folder);
		(*known)->unfinished &= marks.unfinished;
		return *known;
	}
	schema = *known = pool_defer(&trace->pool, schema_free, zalloc(sizeof(*schema)));
	*pool_vector_add(&trace->pool, &trace->schemas) = schema;
	*schema = (struct schema){ inode, string_copy(folder), "", .frequency = SECOND,
				   .unfinished = marks.unfinished };
	trace_reload_schema(trace, schema);
	/* The marker does not say what is missing or when, so the gap covers everything. */
	if (marks.incomplete)
		holes_note_unbounded(trace, schema, HOLE_GAP);
	return schema;
}

static void take_file(struct trace *trace, struct schema *schema, const char *path)
{
	struct stream_file *file;
	struct statx status;
	struct inode inode;

	if (!inode_read(AT_FDCWD, path, &inode, &status) || !S_ISREG(status.stx_mode))
		return;
	file = pool_map_get(&trace->pool, &trace->known_files, inode, struct stream_file);
	if (!file->trace) {
		*file = (struct stream_file){ inode, trace };
		pool_own(&trace->pool, &file->path);
		*pool_vector_add(&trace->pool, &trace->files) = file;
	}
	file->schema = schema;
	file->missing = false;
	set_path(&file->path, path);
}

/* A writer locks the top folder, and keeps a marker file there until it has finished. */
static void look_for_writer(struct trace *trace, int folder, struct marks *marks)
{
	bool locked;

	if (faccessat(folder, CTF_UNFINISHED_MARK, F_OK, 0))
		return;
	locked = flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
	trace->being_written |= locked;
	if (!locked && !trace->options.follow_margin &&
	    !faccessat(folder, CTF_UNFINISHED_MARK, F_OK, 0)) {
		trace->gaps += !trace->cut_off;
		trace->cut_off = true;
	}
	flock(folder, LOCK_UN);
	marks->unfinished = true;
	marks->locked |= locked;
}

static int scan_folder(struct trace *trace, const char *folder, int depth, struct marks marks)
{
	autoclosedir DIR *entries = opendir(folder);
	struct schema *schema;
	bool wants_metadata;

	if (!entries && errno == EACCES)
		return fail(-EACCES,
			    "'%s' is closed to you; read it as whoever recorded it, or have them "
			    "chown -R it to you",
			    folder);
	if (!entries)
		return fail_errno("cannot open the trace '%s'", folder);
	look_for_writer(trace, dirfd(entries), &marks);
	if (!faccessat(dirfd(entries), CTF_INCOMPLETE_MARK, F_OK, 0)) {
		trace->gaps += !trace->incomplete;
		trace->incomplete = marks.incomplete = true;
	}
	schema = schema_in(trace, dirfd(entries), folder, marks);
	wants_metadata = !schema && !trace->searched && !marks.locked;
	for (const char *name; (name = folder_next(entries));) {
		autofree char *path = string_printf("%s/%s", folder, name);
		struct stat status;

		if (*name == '.' || string_is(name, "metadata") || lstat(path, &status))
			continue;
		/* Links to folders are not followed: they can loop. */
		if (S_ISDIR(status.st_mode) && depth < TRACE_DEPTH_MAX) {
			if (scan_folder(trace, path, depth + 1, marks) == -EACCES &&
			    !trace->searched) {
				trace_note_damage(trace, path, 0, strerror(EACCES));
				holes_note_unbounded(trace, NULL, HOLE_DAMAGE);
			}
		} else if (schema && !schema_check_format(schema)) {
			take_file(trace, schema, path);
		} else if (wants_metadata && S_ISREG(status.st_mode)) {
			wants_metadata = !missing_check_metadata(trace, folder, path);
		}
	}
	if (schema && !schema->is_checked)
		missing_check_streams(trace, dirfd(entries), schema, marks.locked);
	if (schema)
		schema->is_checked = true;
	return 0;
}

int trace_search(struct trace *trace)
{
	int error;

	trace->being_written = false;
	error = scan_folder(trace, trace->path, 0, (struct marks){});
	trace->searched = true;
	return error;
}

void file_measure(struct trace *trace, struct stream_file *file)
{
	u64 *past = &file->past_sizes[trace->ticks % GROWTH_TICKS];
	struct statx status;

	file->missing = file->missing || !inode_is_at(&file->inode, AT_FDCWD, file->path, &status);
	if (!file->missing && status.stx_size > file->size) {
		trace->size += status.stx_size - file->size;
		file->size = status.stx_size;
	}
	file->settled_size = *past;
	*past = file->size;
}

int trace_scan(struct trace *trace, bool find_new)
{
	int error = find_new ? trace_search(trace) : 0;

	trace_align_hosts(trace);
	streams_add_new_files(trace);
	trace->started = false;
	return error;
}
