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

/* Returns 1 if it took up a file, and 0 if there is none. A file without a packet is removed. */
static int reopen(struct stream *stream, int folder, const char *name,
		  struct ctf_file_limits limits)
{
	s64 number = limits.size ? last_file_number(folder, name) : 0;
	autofree char *file = string_printf(limits.size ? "%s.%lld" : "%s", name, number);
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

static int open_stream(struct stream *stream, int top, struct ctf_file_limits limits)
{
	const char *slash = strrchr(stream->path, '/');
	autofree char *parent = slash ? strndup(stream->path, slash - stream->path) : NULL;
	autoclose int folder = -1;
	int result = check_relative_path(stream->path);

	if (result)
		return result;
	if (!slash || string_is(slash + 1, "metadata"))
		return fail(-EINVAL, "'%s' is refused: it cannot name a stream", stream->path);
	folder = path_open_folder(top, parent, FOLDER_MODE, NO_LINKS);
	result = folder < 0 ? folder : reopen(stream, folder, slash + 1, limits);
	if (!result)
		result = ctf_stream_create(&stream->file, folder, slash + 1, limits);
	if (result < 0)
		return result;
	/* Only a stream that goes on to further files needs its folder again. */
	stream->file.folder = limits.size ? steal_fd(folder) : -1;
	return 0;
}

static void close_stream(struct streams *streams, size_t index)
{
	struct stream *stream = &streams->open.items[index];

	cleanup_close(&stream->file.folder);
	ctf_stream_close(&stream->file);
	free(stream->path);
	memmove(stream, stream + 1, (--streams->open.count - index) * sizeof(*stream));
}

int streams_get(struct streams *streams, int top, const char *path, struct ctf_file_limits limits,
		struct stream **result)
{
	struct stream stream = { .listed_file = -1 };
	int error;

	vector_for_each(known, &streams->open) {
		if (string_is(known->path, path)) {
			*result = known;
			return 0;
		}
	}
	if (streams->open.count == STREAMS_OPEN_MAX)
		close_stream(streams, 0);
	stream.path = string_copy(path);
	error = open_stream(&stream, top, limits);
	if (error)
		free(stream.path);
	else
		*(*result = vector_add(&streams->open)) = stream;
	return error;
}

int stream_append(struct stream *stream, const struct ctf_packet *packet)
{
	int error = ctf_stream_append(&stream->file, packet);

	if (!error)
		stream->next_sequence = packet->header.sequence + 1;
	return error;
}

static char *path_of_file(const struct stream *stream, u64 number)
{
	return string_printf(stream->file.limits.size ? "%s.%llu" : "%s", stream->path, number);
}

/* The batch that an earlier connection left unsynced can reach back over several files. */
static void await_earlier_files(const struct stream *stream, int top, struct unsynced *unsynced)
{
	u64 bytes = 0;

	for (u64 number = stream->file.file_number; number-- && bytes < BATCH_BYTES_MAX;) {
		autofree char *path = path_of_file(stream, number);
		struct stat status;

		if (fstatat(top, path, &status, AT_SYMLINK_NOFOLLOW))
			break;
		unsynced_add(unsynced, path);
		bytes += status.st_size;
	}
}

void stream_await_sync(struct stream *stream, int top, bool is_repeat, struct unsynced *unsynced)
{
	autofree char *path = path_of_file(stream, stream->file.file_number);

	if (stream->listed_file < 0)
		await_earlier_files(stream, top, unsynced);
	if (stream->listed_file != (s64)stream->file.file_number)
		unsynced_add_entry(unsynced, path);
	unsynced_add_tail(unsynced, path, is_repeat ? stream->file.size : stream->file.last_packet);
	stream->listed_file = stream->file.file_number;
}

void streams_close(struct streams *streams, const char *path)
{
	for (size_t i = streams->open.count; i--;)
		if (!path || string_is(streams->open.items[i].path, path))
			close_stream(streams, i);
	if (!streams->open.count)
		free(steal(streams->open.items));
}
