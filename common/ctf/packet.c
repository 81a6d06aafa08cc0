// SPDX-License-Identifier: MIT
#include "common/ctf/packet.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/page_cache.h"
#include "common/base/units.h"

#define NEW_FILE (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)
#define BLOCK 4096
#define CACHED_MAX (4 * MIB)
#define CACHED_MAX_CLOSED (256 * KIB)
#define LARGEST_FOLIO (2 * MIB) /* one that is still being written cannot be dropped */

void ctf_packet_finish(struct ctf_packet *packet)
{
	packet->header.magic = CTF_MAGIC;
	packet->header.content_bits = 8 * (sizeof(packet->header) + packet->size);
	packet->header.packet_bits = packet->header.content_bits;
}

char *ctf_file_name(const char *stream, struct ctf_file_limits limits, u64 number)
{
	return string_printf(limits.size ? "%s.%llu" : "%s", stream, number);
}

static void drop_cached(struct ctf_stream *stream, u64 allowed, u64 end)
{
	if (!stream->drops_cache || stream->cached <= allowed ||
	    !page_cache_drop(stream->fd, stream->cached_from, end))
		return;
	stream->cached_from = end;
	stream->cached = stream->size - end;
}

static void close_file(struct ctf_stream *stream)
{
	drop_cached(stream, CACHED_MAX_CLOSED, stream->size);
	cleanup_close(&stream->fd);
	stream->size = stream->cached = stream->cached_from = 0;
}

static int open_file(struct ctf_stream *stream)
{
	autofree char *name = ctf_file_name(stream->name, stream->limits, stream->file_number);

	stream->fd = openat(stream->folder, name, NEW_FILE, CTF_FILE_MODE);
	return stream->fd < 0 ? fail_errno("cannot create '%s'", name) : 0;
}

static void remove_file(const struct ctf_stream *stream, u64 number)
{
	autofree char *name = ctf_file_name(stream->name, stream->limits, number);

	unlinkat(stream->folder, name, 0);
}

int ctf_stream_create(struct ctf_stream *stream, int folder, const char *name,
		      struct ctf_file_limits limits)
{
	int error;

	*stream = (struct ctf_stream){ folder, string_copy(name), limits, -1 };
	if (limits.size)
		stream->folder = fcntl(folder, F_DUPFD_CLOEXEC, 0);
	error = stream->folder < 0 ? fail_errno("cannot create '%s'", name) : open_file(stream);
	if (error)
		ctf_stream_close(stream);
	return error;
}

/* The margin is also there for counts of losses, but a stream of them stays within its block. */
static int take_room(struct ctf_stream *stream, const struct ctf_packet *packet)
{
	u64 size = sizeof(packet->header) + packet->size;

	if (!packet->size && stream->size % BLOCK + size < BLOCK)
		return 0;
	return headroom_take(&stream->headroom, stream->fd, size);
}

static int append(struct ctf_stream *stream, const struct ctf_packet *packet)
{
	struct iovec parts[] = { { (void *)&packet->header, sizeof(packet->header) },
				 { (void *)packet->records, packet->size } };
	u64 size = sizeof(packet->header) + packet->size;
	int error = take_room(stream, packet) ?: writev_all(stream->fd, parts, ARRAY_SIZE(parts));

	if (error) {
		ctf_stream_roll_back(stream);
		return fail(error, "cannot write '%s': %s", stream->name, strerror(-error));
	}
	stream->last_packet = stream->size;
	stream->size += size;
	stream->cached += size;
	drop_cached(stream, CACHED_MAX, stream->size & -LARGEST_FOLIO);
	return 0;
}

/* The stream stays with its file until the next has a packet, so that there is one to amend. */
static int append_to_next_file(struct ctf_stream *stream, const struct ctf_packet *packet)
{
	struct ctf_stream next = *stream;
	u64 count = stream->limits.count;
	int error;

	next.file_number++;
	next.size = next.cached = next.cached_from = 0;
	if (count > 1 && next.file_number >= count)
		remove_file(stream, next.file_number - count);
	error = open_file(&next) ?: append(&next, packet);
	if (error) {
		if (next.fd >= 0)
			remove_file(stream, next.file_number);
		close_file(&next);
		return error;
	}
	if (count == 1)
		remove_file(stream, stream->file_number);
	close_file(stream);
	*stream = next;
	return 0;
}

int ctf_stream_append(struct ctf_stream *stream, const struct ctf_packet *packet)
{
	u64 size = stream->size + sizeof(packet->header) + packet->size;

	if (stream->limits.size && stream->size && size > stream->limits.size)
		return append_to_next_file(stream, packet);
	return append(stream, packet);
}

int ctf_stream_put(struct ctf_stream *stream, struct ctf_packet_header *next, u64 time,
		   const struct text *records)
{
	struct ctf_packet packet = { *next, records->bytes, records->length };
	int error;

	packet.header.begin = packet.header.end = time;
	ctf_packet_finish(&packet);
	error = ctf_stream_append(stream, &packet);
	if (error)
		return error;
	*next = packet.header;
	next->sequence++;
	return 0;
}

void ctf_stream_roll_back(struct ctf_stream *stream)
{
	if (!ftruncate(stream->fd, stream->size))
		lseek(stream->fd, stream->size, SEEK_SET);
}

int ctf_stream_amend(struct ctf_stream *stream, const struct ctf_packet_header *next)
{
	struct ctf_packet_header header = *next;
	size_t from = offsetof(struct ctf_packet_header, end), size = sizeof(header) - from;
	ssize_t written;

	if (!stream->size)
		return -ENOSPC;
	header.sequence--;
	written = pwrite(stream->fd, (u8 *)&header + from, size, stream->last_packet + from);
	return written == (ssize_t)size ? 0 : -EIO;
}

void ctf_stream_close(struct ctf_stream *stream)
{
	close_file(stream);
	if (stream->limits.size)
		cleanup_close(&stream->folder);
	free(stream->name);
	*stream = (struct ctf_stream){ .fd = -1 };
}

long ctf_skip_packets(int fd, u64 *offset, u64 size, struct ctf_packet_header *last)
{
	struct ctf_packet_header header;
	long count = 0;

	while (*offset < size && pread(fd, &header, sizeof(header), *offset) == sizeof(header)) {
		if (header.magic != CTF_MAGIC || header.packet_bits / 8 < sizeof(header))
			return -EBADMSG;
		if (header.packet_bits / 8 > size - *offset)
			break;
		*offset += header.packet_bits / 8;
		*last = header;
		count++;
	}
	return count;
}

/* Damage other than a torn write is left in place. */
long ctf_stream_repair(int fd, struct ctf_packet_header *last)
{
	struct stat status;
	u64 whole = 0;
	long count =
		fstat(fd, &status) ? -errno : ctf_skip_packets(fd, &whole, status.st_size, last);

	return count >= 0 && whole < (u64)status.st_size && ftruncate(fd, whole) ? -errno : count;
}
