// SPDX-License-Identifier: MIT
#include "consumerd/sink/direct.h"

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

static void pad(struct layout *layout, struct ctf_packet *packet, const struct ctf_packet *next)
{
	uintptr_t next_header = next ? (uintptr_t)next->records - HEADER : 0;
	size_t padding = (next_header - (uintptr_t)layout->end) % PAGE;

	layout->end = (u8 *)memset(layout->end, 0, padding) + padding;
	packet->header.packet_bits += 8 * padding;
}

static void add_packet(struct layout *layout, struct ctf_packet *packet,
		       const struct ctf_packet *next)
{
	u8 *header = layout->end;

	layout->end += HEADER;
	add_records(layout, packet->records, packet->size);
	pad(layout, packet, next);
	memcpy(header, &packet->header, HEADER);
}

/* The @lead packet goes through the cache, and so does the rest of the page in which it ends. */
static int write_out(int fd, const struct ctf_packet *lead, struct layout *layout, size_t ragged)
{
	struct iovec *first = layout->parts;
	struct iovec cached[] = { { (void *)&lead->header, HEADER },
				  { (void *)lead->records, lead->size },
				  { first->iov_base, ragged } };
	int error = writev_all(fd, cached, ARRAY_SIZE(cached));

	*first = (struct iovec){ (u8 *)first->iov_base + ragged, first->iov_len - ragged };
	if (error || fcntl(fd, F_SETFL, O_DIRECT))
		return error ?: -errno;
	error = writev_all(fd, layout->parts, layout->count);
	fcntl(fd, F_SETFL, 0);
	return error;
}

int ctf_stream_append_direct(struct ctf_stream *stream, struct ctf_packet *packets, u32 count)
{
	u64 start = stream->size + HEADER + packets->size, size = 0;
	struct layout layout;
	int error;

	/* A stream that is cut into files must choose one for each packet. */
	if (stream->refuses_direct || stream->limits.size)
		return -EOPNOTSUPP;
	layout.pending = layout.end = layout.copies + start % PAGE;
	layout.count = 0;
	pad(&layout, packets, count > 1 ? &packets[1] : NULL);
	for (u32 i = 1; i < count; i++)
		add_packet(&layout, &packets[i], i + 1 < count ? &packets[i + 1] : NULL);
	end_copies(&layout);
	for (u32 i = 0; i < count; i++)
		size += packets[i].header.packet_bits / 8;
	error = headroom_take(&stream->headroom, stream->fd, size) ?:
			write_out(stream->fd, packets, &layout, -start % PAGE);
	if (error) {
		stream->refuses_direct = error == -EINVAL || error == -EFAULT;
		ctf_stream_roll_back(stream);
		return error;
	}
	for (u32 i = 0; i < count; i++) {
		stream->last_packet = stream->size;
		stream->size += packets[i].header.packet_bits / 8;
	}
	return 0;
}
