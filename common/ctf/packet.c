// SPDX-License-Identifier: MIT
#include "common/ctf/packet.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"

#define FILE_MODE 0640
#define NEW_FILE (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)

void ctf_packet_finish(struct ctf_packet *packet)
{
	packet->header.magic = CTF_MAGIC;
	packet->header.content_bits = 8 * (sizeof(packet->header) + packet->size);
	packet->header.packet_bits = packet->header.content_bits;
}

static char *file_name(const struct ctf_stream *stream, u64 number)
{
	return string_printf(stream->limits.size ? "%s.%llu" : "%s", stream->name, number);
}

static int open_file(struct ctf_stream *stream, u64 number)
{
	autofree char *name = file_name(stream, number);
	int fd;

	if (stream->limits.size && stream->limits.count && number >= stream->limits.count) {
		autofree char *oldest = file_name(stream, number - stream->limits.count);

		unlinkat(stream->folder, oldest, 0);
	}
	fd = openat(stream->folder, name, NEW_FILE, FILE_MODE);
	if (fd < 0)
		return fail_errno("cannot create '%s'", name);
	cleanup_close(&stream->fd);
	stream->fd = fd;
	stream->file_number = number;
	stream->size = 0;
	return 0;
}

int ctf_stream_create(struct ctf_stream *stream, int folder, const char *name,
		      struct ctf_file_limits limits)
{
	int error;

	*stream = (struct ctf_stream){ folder, string_copy(name), limits, -1 };
	error = open_file(stream, 0);
	if (error)
		ctf_stream_close(stream);
	return error;
}

int ctf_stream_append(struct ctf_stream *stream, const struct ctf_packet *packet)
{
	struct iovec parts[] = { { (void *)&packet->header, sizeof(packet->header) },
				 { (void *)packet->records, packet->size } };
	u64 size = sizeof(packet->header) + packet->size;
	int error = 0;

	if (stream->limits.size && stream->size && stream->size + size > stream->limits.size)
		error = open_file(stream, stream->file_number + 1);
	if (error)
		return error;
	error = writev_all(stream->fd, parts, ARRAY_SIZE(parts));
	if (error) {
		if (!ftruncate(stream->fd, stream->size))
			lseek(stream->fd, stream->size, SEEK_SET);
		return fail(error, "cannot write '%s': %s", stream->name, strerror(-error));
	}
	stream->last_packet = stream->size;
	stream->size += size;
	return 0;
}

int ctf_stream_amend_lost(struct ctf_stream *stream, u64 lost)
{
	u64 offset = stream->last_packet + offsetof(struct ctf_packet_header, lost);

	if (!stream->size)
		return -ENOSPC;
	return pwrite(stream->fd, &lost, sizeof(lost), offset) == sizeof(lost) ? 0 : -EIO;
}

void ctf_stream_close(struct ctf_stream *stream)
{
	cleanup_close(&stream->fd);
	free(stream->name);
	*stream = (struct ctf_stream){ .fd = -1 };
}

long ctf_stream_repair(int fd, struct ctf_packet_header *last)
{
	struct ctf_packet_header header;
	struct stat status;
	u64 whole = 0;
	long count = 0;

	if (fstat(fd, &status))
		return -errno;
	while (pread(fd, &header, sizeof(header), whole) == sizeof(header)) {
		/* Not a torn write, so not ours to cut. */
		if (header.magic != CTF_MAGIC || header.packet_bits / 8 < sizeof(header))
			return -EBADMSG;
		if (header.packet_bits / 8 > status.st_size - whole)
			break;
		whole += header.packet_bits / 8;
		*last = header;
		count++;
	}
	return whole < (u64)status.st_size && ftruncate(fd, whole) ? -errno : count;
}

int ctf_metadata_store(int folder, const void *text, size_t size)
{
	return file_replace(folder, "metadata", text, size);
}
