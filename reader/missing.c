// SPDX-License-Identifier: MIT
/* Finds damage that decoding cannot see: deleted files, and files cut at a packet boundary. */
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/ctf/folder.h"
#include "reader/stream.h"

static void check_listed(struct trace *trace, const struct schema *schema, const char *name,
			 u64 size, bool may_go)
{
	autofree char *path = string_printf("%s/%s", schema->folder, name);
	autofree char *cause = NULL;
	struct stream_file *file;
	struct statx status;
	struct inode inode;

	if (!inode_read(AT_FDCWD, path, &inode, &status)) {
		if (!may_go && size) {
			trace_note_damage(trace, path, 0, "the file is gone");
			holes_note_unbounded(trace, schema, HOLE_DAMAGE);
		}
		return;
	}
	if (status.stx_size >= size)
		return;
	cause = string_printf("the file was %llu bytes long", size);
	trace_note_damage(trace, path, status.stx_size, cause);
	file = map_look(&trace->known_files, inode);
	if (file && status.stx_size)
		file->is_cut = true;
	else
		holes_note_unbounded(trace, schema, HOLE_DAMAGE);
}

/* Opening a FIFO would wait for a writer. */
bool trace_read_side_file(int at, const char *path, size_t limit, struct text *content)
{
	struct stat status;

	return !fstatat(at, path, &status, 0) && S_ISREG(status.st_mode) &&
	       !file_read(at, path, limit, content);
}

/* A power cut may damage the list itself. Its lines are used up to the first bad one. */
void missing_check_streams(struct trace *trace, int folder, const struct schema *schema,
			   bool may_go)
{
	autotext struct text list = {};
	char *end, *name;

	if (!trace_read_side_file(folder, CTF_STREAM_LIST, METADATA_SIZE_MAX, &list) ||
	    !list.length)
		return;
	for (char *line = list.bytes; (end = strchr(line, '\n')); line = end + 1) {
		u64 size = strtoull(line, &name, 10);

		*end = '\0';
		if (name >= end || *name++ != ' ' || strchr(name, '/'))
			return;
		check_listed(trace, schema, name, size, may_go);
	}
}

bool missing_check_metadata(struct trace *trace, const char *folder, const char *file)
{
	autoclose int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	autofree char *path = NULL;
	u32 magic;

	if (fd < 0 || read(fd, &magic, sizeof(magic)) != sizeof(magic) ||
	    (magic != CTF_MAGIC && magic != __builtin_bswap32(CTF_MAGIC)))
		return false;
	path = string_printf("%s/metadata", folder);
	trace_note_damage(trace, path, 0,
			  "the file is gone, so the streams beside it cannot be read");
	holes_note_unbounded(trace, NULL, HOLE_DAMAGE);
	return true;
}
