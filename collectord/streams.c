// SPDX-License-Identifier: MIT
#include "collectord/streams.h"

#include <sys/stat.h>
#include <unistd.h>

/* The highest N of the files NAME.N, or -1. */
static s64 last_file_number(int at, const char *name)
{
	autoclosedir DIR *folder = folder_open(at, ".");
	s64 last = -1;
	u64 number;

	for (const char *found; (found = folder_next(folder));) {
		const char *rest = string_after(found, name);

		if (rest && *rest == '.' && !parse_number(rest + 1, INT64_MAX, &number))
			last = max(last, (s64)number);
	}
	return last;
}

/* Returns 1 if it reopened a file, and 0 if there is none. A file without a packet is removed. */
static int reopen(struct stored_stream *stream, int folder, const char *name,
		  struct ctf_file_limits limits)
{
	s64 number = limits.size ? last_file_number(folder, name) : 0;
	autofree char *file = ctf_file_name(name, limits, number);
	autoclose int fd = openat(folder, file, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	struct ctf_packet_header last = {};
	long packets;

	if (fd < 0)
		return errno == ENOENT ? 0 : fail_errno("cannot open '%s'", stream->path);
	packets = ctf_stream_repair(fd, &last);
	if (!packets && !unlinkat(folder, file, 0))
		return reopen(stream, folder, name, limits);
	/* What a power cut has damaged is left for the reader to skip. */
	if (packets <= 0 && packets != -EBADMSG)
		return fail(-EIO, "cannot repair '%s'", stream->path);
	stream->next_sequence = last.magic ? last.sequence + 1 : 0;
	stream->file = (struct ctf_stream){ folder, string_copy(name),	   limits, fd,
					    number, lseek(fd, 0, SEEK_END) };
	fd = -1;
	return 1;
}

static int open_stream(struct stored_stream *stream, int top, struct ctf_file_limits limits)
{
	const char *name = path_last_name(stream->path);
	autofree char *parent = path_parent(stream->path);
	autoclose int folder = -1;
	int result = check_relative_path(stream->path);

	if (result)
		return result;
	if (!*parent || string_is(name, "metadata"))
		return fail(-EINVAL, "'%s' is refused: it cannot name a stream", stream->path);
	folder = ctf_folder_open(top, parent);
	result = folder < 0 ? folder : reopen(stream, folder, name, limits);
	if (result > 0 && limits.size)
		folder = -1; /* the stream has it */
	return result ? min(result, 0) : ctf_stream_create(&stream->file, folder, name, limits);
}

static void close_stream(struct streams *streams, struct stored_stream *stream)
{
	ctf_stream_close(&stream->file);
	map_remove(&streams->open, stream);
}

static struct stored_stream *oldest_stream(const struct streams *streams)
{
	struct stored_stream *oldest = NULL;

	map_for_each(struct stored_stream, stream, &streams->open)
		if (!oldest || stream->number < oldest->number)
			oldest = stream;
	return oldest;
}

int streams_get(struct streams *streams, int top, const char *path, struct ctf_file_limits limits,
		struct stored_stream **result)
{
	struct stored_stream *stream = *result = map_look_string(&streams->open, path);
	int error;

	if (stream)
		return 0;
	if (streams->open.count == STREAMS_OPEN_MAX)
		close_stream(streams, oldest_stream(streams));
	stream = *result = map_get_string(&streams->open, path, struct stored_stream);
	*stream = (struct stored_stream){ map_key(stream).bytes, streams->opened++,
					  .listed_file = -1 };
	error = open_stream(stream, top, limits);
	if (error)
		map_remove(&streams->open, stream);
	return error;
}

int stream_append(struct stored_stream *stream, const struct ctf_packet *packet)
{
	int error = ctf_stream_append(&stream->file, packet);

	if (!error)
		stream->next_sequence = packet->header.sequence + 1;
	return error;
}

/* The batch that an earlier connection left unsynced can reach back over several files. */
static void await_earlier_files(const struct stored_stream *stream, int top,
				struct unsynced *unsynced)
{
	u64 bytes = 0;

	for (u64 number = stream->file.file_number; number-- && bytes < BATCH_BYTES_MAX;) {
		autofree char *path = ctf_file_name(stream->path, stream->file.limits, number);
		struct stat status;

		if (fstatat(top, path, &status, AT_SYMLINK_NOFOLLOW))
			break;
		unsynced_add(unsynced, path);
		bytes += status.st_size;
	}
}

void stream_await_sync(struct stored_stream *stream, int top, bool is_repeat,
		       struct unsynced *unsynced)
{
	autofree char *path =
		ctf_file_name(stream->path, stream->file.limits, stream->file.file_number);

	if (stream->listed_file < 0)
		await_earlier_files(stream, top, unsynced);
	if (stream->listed_file != (s64)stream->file.file_number)
		unsynced_add_entry(unsynced, path);
	unsynced_add_tail(unsynced, path, is_repeat ? stream->file.size : stream->file.last_packet);
	stream->listed_file = stream->file.file_number;
}

void streams_close(struct streams *streams, const char *path)
{
	struct stored_stream *stream = map_look_string(&streams->open, path);

	if (stream)
		close_stream(streams, stream);
}

void streams_close_all(struct streams *streams)
{
	map_for_each(struct stored_stream, stream, &streams->open)
		ctf_stream_close(&stream->file);
	map_free(&streams->open);
}
