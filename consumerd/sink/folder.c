// SPDX-License-Identifier: MIT
/*
 * Traces in a local folder. The daemon holds a shared flock on it while it may write there, which
 * tells a follower when to end and keeps a second session out.
 */
#include "consumerd/sink/folder.h"

#include <sys/file.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/path.h"
#include "consumerd/drain/compress.h"
#include "consumerd/session/placement.h"
#include "consumerd/sink/sink.h"
#include "consumerd/source/source.h"

#define CHUNK_ROOM (256 << 10) /* for metadata and the packets that count losses */

struct folder_stream {
	struct output *output;
	struct buffer *compressed; /* whose packets they are, if they are to be compressed */
	struct ctf_stream file;
};

static int top_of(const struct output *output)
{
	return (intptr_t)output->state;
}

static bool takes(const struct output *output)
{
	return *output->url == '/';
}

static bool exists(struct output *output, const char *folder)
{
	return file_exists(top_of(output), folder);
}

static bool holds_a_trace(int top)
{
	table_for_each(source, source)
		if (source->folder && file_exists(top, source->folder))
			return true;
	return file_exists(top, "metadata") || file_exists(top, CTF_CHUNKS_FOLDER);
}

/* An output folder may hold other files too, so only the sources' folders are entered. */
void folder_sink_finish(int top, bool incomplete)
{
	table_for_each(source, source) {
		autoclose int folder =
			openat(top, source->folder ?: "", O_PATH | O_NOFOLLOW | O_CLOEXEC);

		ctf_list_streams(folder);
	}
	ctf_mark_finished(top, incomplete);
}

static int open_folder(struct output *output)
{
	ACT_AS(&output->owner);
	autoclose int top =
		path_open_folder(AT_FDCWD, output->url, CTF_FOLDER_MODE, output->owner.uid);

	if (top < 0)
		return top;
	output->state = (void *)(intptr_t)top;
	if (faccessat(top, ".", W_OK | X_OK, AT_EACCESS))
		return fail_errno("cannot write a trace in '%s'", output->url);
	if (!output->for_snapshots) {
		if (holds_a_trace(top) || (flock(top, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK))
			return fail(-ENOTEMPTY,
				    "'%s' already has a trace; remove it or name another folder",
				    output->url);
		flock(top, LOCK_SH);
		ctf_mark_begun(top);
	}
	top = -1;
	return 0;
}

static void close_folder(struct output *output, json_t *result)
{
	ACT_AS(&output->owner);

	if (!output->for_snapshots)
		folder_sink_finish(top_of(output), output->incomplete);
	close(top_of(output));
}

static int store_metadata(struct output *output, const char *folder, const void *text, size_t size)
{
	ACT_AS(&output->owner);
	autoclose int fd = ctf_folder_open(top_of(output), folder);

	return fd < 0 ? fd : ctf_metadata_store(fd, text, size);
}

static int stream_open(struct output *output, const char *folder, const char *name,
		       struct buffer *buffer, void **result)
{
	ACT_AS(&output->owner);
	struct folder_stream stream = { output, json_get_bool(output->options, "compress") ?
							buffer :
							NULL };
	struct ctf_file_limits limits = buffer->channel->files;
	autoclose int fd = ctf_folder_open(top_of(output), folder);
	int error = fd < 0 ? fd : ctf_stream_create(&stream.file, fd, name, limits);

	if (!error)
		*result = copy_of(&stream, sizeof(stream));
	return error;
}

/* Dropping cached pages may interrupt isolated CPUs. Sessions come and go, so ask each time. */
static struct ctf_stream *file_of(struct folder_stream *stream)
{
	stream->file.drops_cache = !placement_spares_cpus();
	return &stream->file;
}

static int stream_put(void *opaque, const struct ctf_packet *packet)
{
	struct folder_stream *stream = opaque;
	struct ctf_packet stored =
		stream->compressed ? compress_packet(stream->compressed, packet, false) : *packet;
	ACT_AS(&stream->output->owner);

	return ctf_stream_append(file_of(stream), &stored);
}

static int stream_put_bulk(void *opaque, struct ctf_packet *packets, u32 count)
{
	struct folder_stream *stream = opaque;
	ACT_AS(&stream->output->owner);

	return stream->compressed ? -EOPNOTSUPP :
				    ctf_stream_append_direct(&stream->file, packets, count);
}

static int stream_amend_lost(void *opaque, const struct ctf_packet *packet)
{
	return ctf_stream_amend(&((struct folder_stream *)opaque)->file, &packet->header);
}

static void stream_close(void *opaque)
{
	struct folder_stream *stream = opaque;

	ctf_stream_close(file_of(stream));
	free(stream);
}

static int check_room(struct output *output)
{
	ACT_AS(&output->owner);
	autoclose int fd = openat(top_of(output), ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);

	if (headroom_is_exhausted(top_of(output)))
		return fail(-ENOSPC, "cannot begin a new chunk in '%s': %s", output->url,
			    strerror(ENOSPC));
	if ((fd < 0 || fallocate(fd, 0, 0, CHUNK_ROOM)) && (errno == ENOSPC || errno == EDQUOT))
		return fail_errno("cannot begin a new chunk in '%s'", output->url);
	return 0;
}

static int finish(struct output *output, const char *folder, const char *const *tops)
{
	ACT_AS(&output->owner);

	return ctf_chunk_move(top_of(output), folder, tops);
}

static void seal(struct output *output, const char *folder)
{
	ACT_AS(&output->owner);
	autoclose int fd = ctf_folder_open(top_of(output), folder);

	ctf_list_streams(fd);
}

static int remove_chunk(struct output *output, const char *folder)
{
	ACT_AS(&output->owner);

	return ctf_chunk_remove(top_of(output), folder);
}

TABLE_ROW(sink, folder) = {
	.takes = takes,
	.open = open_folder,
	.close = close_folder,
	.metadata = store_metadata,
	.stream_open = stream_open,
	.stream_put = stream_put,
	.stream_put_bulk = stream_put_bulk,
	.stream_amend_lost = stream_amend_lost,
	.stream_close = stream_close,
	.check_room = check_room,
	.exists = exists,
	.finish = finish,
	.seal = seal,
	.remove = remove_chunk,
};
