// SPDX-License-Identifier: MIT
/*
 * Traces in a local folder. The daemon holds a shared flock on it while it may write there, which
 * tells a follower when to end and keeps a second session out.
 */
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/path.h"
#include "consumerd/drain/compress.h"
#include "consumerd/session/placement.h"
#include "consumerd/sink/sink.h"

#define FOLDER_MODE 0750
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
	struct stat status;

	return !fstatat(top_of(output), folder, &status, AT_SYMLINK_NOFOLLOW);
}

static int open_folder(struct output *output)
{
	ACT_AS(&output->owner);
	autoclose int top = path_open_folder(AT_FDCWD, output->url, FOLDER_MODE, output->owner.uid);

	if (top < 0)
		return top;
	output->state = (void *)(intptr_t)top;
	if (faccessat(top, ".", W_OK | X_OK, AT_EACCESS))
		return fail_errno("cannot write a trace in '%s'", output->url);
	if (!output->for_snapshots) {
		if (ctf_holds_a_trace(top) ||
		    (flock(top, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK))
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
		ctf_mark_finished(top_of(output), output->incomplete);
	close(top_of(output));
}

static int enter(struct output *output, const char *folder)
{
	return path_open_folder(top_of(output), folder, FOLDER_MODE, NO_LINKS);
}

static int store_metadata(struct output *output, const char *folder, const void *text, size_t size)
{
	ACT_AS(&output->owner);
	autoclose int fd = enter(output, folder);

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
	autoclose int fd = enter(output, folder);
	int error = fd < 0 ? fd : ctf_stream_create(&stream.file, fd, name, limits);

	if (error)
		return error;
	/* Only a stream that goes on to further files needs its folder again. */
	stream.file.folder = limits.size ? steal_fd(fd) : -1;
	*result = copy_of(&stream, sizeof(stream));
	return 0;
}

/* To drop pages, the kernel may interrupt every CPU. A session that forbids it may come later. */
static struct ctf_stream *file_of(struct folder_stream *stream)
{
	stream->file.spares_cache = !placement_spares_cpus();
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

	cleanup_close(&stream->file.folder);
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
	autoclose int chunk = enter(output, folder);

	if (chunk < 0)
		return chunk;
	for (; *tops; tops++)
		if (renameat(top_of(output), *tops, chunk, *tops) && errno != ENOENT)
			return fail_errno("cannot move '%s/%s' into '%s'", output->url, *tops,
					  folder);
	ctf_list_streams(chunk);
	return 0;
}

static int remove_chunk(struct output *output, const char *folder)
{
	ACT_AS(&output->owner);
	const char *name = strrchr(folder, '/');
	autofree char *parent_path = strndup(folder, name ? name - folder : 0);
	autoclose int parent = enter(output, parent_path);

	return parent < 0 ? parent : folder_remove(parent, name ? name + 1 : folder);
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
	.remove = remove_chunk,
};
