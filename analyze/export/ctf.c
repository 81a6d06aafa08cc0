// SPDX-License-Identifier: MIT
/*
 * Exports a copy of a trace for other CTF readers. It decompresses packets, turns damaged packets
 * into gaps, and repairs what those readers reject in traces of wisp 1.0.0.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/export.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/ctf/folder.h"
#include "common/ctf/metadata.h"
#include "common/wire/protocol.h"
#include "reader/stream.h"

#define COPY_STEP MIB

struct copy {
	struct trace *trace;
	struct trace *decoded; /* a second reader, which has decoded every event to find damage */
	u64 gaps_made;	       /* how many of its damages have become gaps */
	const char *path;
	int top;
	struct window window;
	struct unpacker unpacker;

	/* State of the stream that is being copied. */
	VECTOR(struct ctf_packet_header) empty; /* empty packets that are not yet written */
	s64 shift;				/* added to sequence numbers */
};

/* Creates the file that has the same relative path in the copy as @original in the trace. */
static int create(struct copy *copy, const char *original)
{
	const char *relative = original + strlen(copy->trace->path) + 1;
	const char *slash = strrchr(relative, '/');
	autofree char *folder = strndup(relative, slash ? slash - relative : 0);
	int fd;

	if (slash && folder_make(copy->top, folder, 0750))
		return -EIO;
	fd = openat(copy->top, relative, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	return fd < 0 ? fail_errno("cannot create '%s/%s'", copy->path, relative) : fd;
}

static int put(struct copy *copy, int fd, const void *bytes, size_t size)
{
	errno = -write_all(fd, bytes, size);
	return errno ? fail_errno("cannot write in '%s'", copy->path) : 0;
}

static int copy_metadata(struct copy *copy, const struct schema *schema)
{
	autofree char *path = string_printf("%s/metadata", schema->folder);
	autotext struct text bytes = {};
	autoclose int fd =
		file_read(AT_FDCWD, path, METADATA_SIZE_MAX, &bytes) ?: create(copy, path);

	vector_for_each(class, &schema->streams)
		if (schema->is_wisp && (*class)->event_context && !(*class)->by_id.count &&
		    !(*class)->has_placeholder)
			ctf_declare_placeholder(&bytes, (*class)->id);
	return fd < 0 ? fd : put(copy, fd, bytes.bytes, bytes.length);
}

static int put_header(struct copy *copy, int fd, struct ctf_packet_header header)
{
	header.sequence += copy->shift;
	return put(copy, fd, &header, sizeof(header));
}

static int copy_plain(struct copy *copy, int fd, const struct stream_file *file, u64 at, u64 end)
{
	int error = 0;

	for (u64 size; !error && at < end; at += size) {
		const u8 *bytes =
			window_view(&copy->window, file, at, size = min(end - at, COPY_STEP));

		error = bytes ? put(copy, fd, bytes, size) : -EIO;
	}
	return error;
}

/* A damaged packet is left out. The jump in sequence numbers then marks the gap. */
static int copy_compressed(struct copy *copy, int fd, const struct stream_file *file, u64 at,
			   u64 size)
{
	const u8 *bytes = window_view(&copy->window, file, at, size);
	struct cursor rest = cursor_over(bytes, bytes ? size : 0);
	struct ctf_packet packet = { cursor_get(&rest, struct ctf_packet_header) };

	packet.records = rest.at;
	packet.size = rest.left;
	if (!bytes || packet_unpack(&copy->unpacker, &packet)) {
		trace_note_damage(copy->trace, file->path, at, failure());
		return 0;
	}
	return put_header(copy, fd, packet.header) ?: put(copy, fd, packet.records, packet.size);
}

/* Returns the first damage in a packet, or NULL. The caller turns the packet into a gap. */
static const struct damage *claim_damage(struct copy *copy, const struct stream_file *file, u64 at,
					 u64 size)
{
	const struct damage *first = NULL;

	vector_for_each(damage, &copy->decoded->damages) {
		if (damage->offset - at >= size || !string_is(damage->path, file->path))
			continue;
		first = first ?: damage;
		copy->gaps_made++;
	}
	return first;
}

/*
 * One bad record makes babeltrace2 reject the whole trace, so its packet becomes a gap.
 *
 * Empty packets between a file's first packet and one with records are dropped. The later packet's
 * loss count includes theirs, and renumbering keeps the sequence jumps that mark gaps.
 */
static int copy_wisp_packet(struct copy *copy, int fd, const struct stream_file *file, u64 at,
			    const struct packet *packet)
{
	const u8 *bytes = window_view(&copy->window, file, at, packet->header_size);
	const struct damage *damage = claim_damage(copy, file, at, packet->size);
	struct ctf_packet_header header;

	if (!bytes)
		return -EIO;
	memcpy(&header, bytes, sizeof(header));
	if (damage) {
		trace_note_damage(copy->trace, file->path, damage->offset, damage->cause);
		copy->shift++;
	}
	if (damage || (at && packet->content_size == sizeof(header))) {
		header.packet_bits = header.content_bits = 8 * sizeof(header);
		*vector_add(&copy->empty) = header;
		return 0;
	}
	copy->shift -= copy->empty.count;
	copy->empty.count = 0;
	if (packet->content_size > packet->size)
		return copy_compressed(copy, fd, file, at, packet->size);
	return put_header(copy, fd, header) ?:
		       copy_plain(copy, fd, file, at + sizeof(header), at + packet->size);
}

static int copy_file(struct copy *copy, const struct stream_file *file)
{
	autoclose int fd = create(copy, file->path);
	int error = min(fd, 0);
	struct packet packet;

	for (u64 at = 0, last = 0; !error && at < file->size; last = at, at += packet.size) {
		int fault = packet_read(copy->trace, &copy->window, file, at, &packet);

		if (!fault && packet.size > file->size - at)
			fault = fail(-EAGAIN, "the file ends inside a packet");
		if (fault && (fault != -EAGAIN || !file_may_end_anywhere(file)))
			trace_note_damage(copy->trace, file->path, at, failure());
		/* As the reader does, since it may be the last packet's size that is wrong. */
		if (fault && fault != -EAGAIN) {
			at = last + 1;
			fault = packet_search(copy->trace, &copy->window, file, &at, &packet) ?:
					packet.size > file->size - at;
		}
		if (fault)
			break;
		if (packet.header_size == sizeof(struct ctf_packet_header) &&
		    (file->schema->is_wisp || packet.content_size > packet.size))
			error = copy_wisp_packet(copy, fd, file, at, &packet);
		else
			error = copy_plain(copy, fd, file, at, at + packet.size);
	}
	vector_for_each(header, &copy->empty)
		error = error ?: put_header(copy, fd, *header);
	copy->empty.count = 0;
	return error;
}

static int copy_stream(struct copy *copy, const struct stream *stream)
{
	int error = 0;

	vector_for_each(file, &stream->files) {
		if (file == stream->files.items || !files_share_uuid(file[-1], *file))
			copy->shift = 0;
		error = error ?: copy_file(copy, *file);
	}
	return error;
}

/* Copies the clock file that applies to a sub-trace, from wherever above it, into its folder. */
static int copy_clock(struct copy *copy, const struct schema *schema)
{
	autofree char *path = string_printf("%s/" CLOCK_FILE, schema->folder);
	autotext struct text clock = {};
	autoclose int fd = -1;

	if (!trace_find_clock(copy->trace, schema, &clock))
		return 0;
	fd = create(copy, path);
	return fd < 0 ? fd : put(copy, fd, clock.bytes, clock.length);
}

static bool lists_streams(const struct trace *trace)
{
	vector_for_each(schema, &trace->schemas) {
		autofree char *path = string_printf("%s/" CTF_STREAM_LIST, (*schema)->folder);

		if (!access(path, F_OK))
			return true;
	}
	return false;
}

/* Deleted files, truncation and bad headers may leave no gap in the copy. */
static bool has_unmarked_losses(const struct copy *copy)
{
	return copy->trace->incomplete || copy->trace->cut_off ||
	       copy->decoded->damaged > copy->gaps_made;
}

static int write_copy(struct trace *trace, const char *path)
{
	autoclosedir DIR *top = folder_make(AT_FDCWD, path, 0750) ? NULL : opendir(path);
	struct copy copy = { .trace = trace, .path = path, .top = top ? dirfd(top) : -1 };
	autotrace struct trace *decoded = NULL;
	int error;

	if (!top)
		return fail_errno("cannot make the folder '%s'", path);
	if (folder_next(top))
		return fail(-ENOTEMPTY, "'%s' is not empty; name a new folder", path);
	error = trace_open(trace->path, &(struct trace_options){}, &decoded);
	while (!error && trace_next(decoded))
		;
	copy.decoded = decoded;
	vector_for_each(schema, &trace->schemas) {
		error = error ?: copy_metadata(&copy, *schema);
		error = error ?: copy_clock(&copy, *schema);
	}
	vector_for_each(stream, &trace->streams)
		error = error ?: copy_stream(&copy, *stream);
	if (!error && lists_streams(trace))
		ctf_list_streams(copy.top);
	if (!error && has_unmarked_losses(&copy) && ctf_mark_incomplete(copy.top))
		error = fail_errno("cannot write in '%s'", path);
	window_close(&copy.window);
	unpacker_free(&copy.unpacker);
	free(copy.empty.items);
	return error ?: trace_check(trace);
}

TABLE_ROW(format, ctf) = {
	.name = "ctf",
	.summary = "a folder of plain CTF",
	.write_folder = write_copy,
};
