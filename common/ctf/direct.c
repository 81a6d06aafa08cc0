// SPDX-License-Identifier: MIT
#include "common/ctf/direct.h"

#include <unistd.h>

#include "common/base/file.h"

#define PAGE 4096 /* no disk's blocks are larger */
#define HEADER sizeof(struct ctf_packet_header)

/* A byte of `copies` has the offset in its page that it will have in the file. */
struct layout {
	u8 copies[(1 + 4 * CTF_DIRECT_PACKETS_MAX) * PAGE] __aligned(PAGE);
	u8 *pending; /* the first copy that is in no part yet */
	u8 *end;
	struct iovec parts[2 * CTF_DIRECT_PACKETS_MAX + 1];
	int count;
};

static void end_copies(struct layout *layout)
{
	layout->parts[layout->count++] =
		(struct iovec){ layout->pending, layout->end - layout->pending };
	layout->pending = layout->end;
}

static void add_records(struct layout *layout, const u8 *records, size_t size)
{
	size_t lead = min(size, -(uintptr_t)records % PAGE), whole = (size - lead) / PAGE * PAGE;

	layout->end = mempcpy(layout->end, records, lead);
	if (whole) {
		end_copies(layout);
		layout->parts[layout->count++] = (struct iovec){ (void *)(records + lead), whole };
	}
	layout->end = mempcpy(layout->end, records + lead + whole, size - lead - whole);
}

static void add_packet(struct layout *layout, struct ctf_packet *packet,
		       const struct ctf_packet *next)
{
	uintptr_t next_header = next ? (uintptr_t)next->records - HEADER : 0;
	u8 *header = layout->end;
	size_t padding;

	layout->end += HEADER;
	if (packet->size)
		add_records(layout, packet->records, packet->size);
	padding = (next_header - (uintptr_t)layout->end) % PAGE;
	layout->end = (u8 *)memset(layout->end, 0, padding) + padding;
	packet->header.packet_bits += 8 * padding;
	memcpy(header, &packet->header, HEADER);
}

/* A file that ends inside a page has that page in the cache, so it is filled up there. */
static int write_out(int fd, struct layout *layout, size_t ragged)
{
	struct iovec *first = layout->parts;
	int error = write_all(fd, first->iov_base, ragged);

	*first = (struct iovec){ (u8 *)first->iov_base + ragged, first->iov_len - ragged };
	if (error || fcntl(fd, F_SETFL, O_DIRECT))
		return error ?: -errno;
	error = writev_all(fd, layout->parts, layout->count);
	fcntl(fd, F_SETFL, 0);
	return error;
}

int ctf_stream_append_direct(struct ctf_stream *stream, struct ctf_packet *packets, u32 count)
{
	struct layout layout;
	int error;

	/* babeltrace2 sorts the packets of a split stream by time, and an empty one would tie. */
	if (stream->refuses_direct || stream->limits.size)
		return -EOPNOTSUPP;
	layout.pending = layout.end = layout.copies + stream->size % PAGE;
	layout.count = 0;
	for (u32 i = 0; i < count; i++)
		add_packet(&layout, &packets[i], i + 1 < count ? &packets[i + 1] : NULL);
	end_copies(&layout);
	error = write_out(stream->fd, &layout, -stream->size % PAGE);
	if (error) {
		stream->refuses_direct = error == -EINVAL || error == -EFAULT;
		ctf_stream_take_back(stream);
		return error;
	}
	for (u32 i = 0; i < count; i++) {
		stream->last_packet = stream->size;
		stream->size += packets[i].header.packet_bits / 8;
	}
	return 0;
}
