// SPDX-License-Identifier: MIT
#include "consumerd/sink/direct.h"

#include <unistd.h>

#include "common/base/file.h"

#define PAGE 4096 /* no disk's blocks are larger */
#define HEADER sizeof(struct ctf_packet_header)

/* A byte of `copies` has the offset in its page that it will have in the file. */
struct direct_write {
	u8 copies[(1 + 4 * CTF_DIRECT_PACKETS_MAX) * PAGE] __aligned(PAGE);
	u8 *pending; /* the first copy that is in no part yet */
	u8 *end;
	struct iovec parts[2 * CTF_DIRECT_PACKETS_MAX + 1];
	int count;
};

static void end_copies(struct direct_write *batch)
{
	batch->parts[batch->count++] =
		(struct iovec){ batch->pending, batch->end - batch->pending };
	batch->pending = batch->end;
}

static void add_records(struct direct_write *batch, const u8 *records, size_t size)
{
	size_t lead = min(size, -(uintptr_t)records % PAGE), whole = (size - lead) / PAGE * PAGE;

	batch->end = mempcpy(batch->end, records, lead);
	if (whole) {
		end_copies(batch);
		batch->parts[batch->count++] = (struct iovec){ (void *)(records + lead), whole };
	}
	batch->end = mempcpy(batch->end, records + lead + whole, size - lead - whole);
}

static void pad(struct direct_write *batch, struct ctf_packet *packet,
		const struct ctf_packet *next)
{
	uintptr_t next_header = next ? (uintptr_t)next->records - HEADER : 0;
	size_t padding = (next_header - (uintptr_t)batch->end) % PAGE;

	batch->end = (u8 *)memset(batch->end, 0, padding) + padding;
	packet->header.packet_bits += 8 * padding;
}

static void add_packet(struct direct_write *batch, struct ctf_packet *packet,
		       const struct ctf_packet *next)
{
	u8 *header = batch->end;

	batch->end += HEADER;
	add_records(batch, packet->records, packet->size);
	pad(batch, packet, next);
	memcpy(header, &packet->header, HEADER);
}

/* The @lead packet goes through the cache, and so does the rest of the page in which it ends. */
static int write_out(int fd, const struct ctf_packet *lead, struct direct_write *batch,
		     size_t partial)
{
	struct iovec *first = batch->parts;
	struct iovec cached[] = { { (void *)&lead->header, HEADER },
				  { (void *)lead->records, lead->size },
				  { first->iov_base, partial } };
	int error = writev_all(fd, cached, ARRAY_SIZE(cached));

	*first = (struct iovec){ (u8 *)first->iov_base + partial, first->iov_len - partial };
	if (error || fcntl(fd, F_SETFL, O_DIRECT))
		return error ?: -errno;
	error = writev_all(fd, batch->parts, batch->count);
	fcntl(fd, F_SETFL, 0);
	return error;
}

int ctf_stream_append_direct(struct ctf_stream *stream, struct ctf_packet *packets, u32 count)
{
	u64 start = stream->size + HEADER + packets->size, size = 0;
	struct direct_write batch;
	int error;

	/* A stream that is cut into files must choose one for each packet. */
	if (stream->refuses_direct || stream->limits.size)
		return -EOPNOTSUPP;
	batch.pending = batch.end = batch.copies + start % PAGE;
	batch.count = 0;
	pad(&batch, packets, count > 1 ? &packets[1] : NULL);
	for (u32 i = 1; i < count; i++)
		add_packet(&batch, &packets[i], i + 1 < count ? &packets[i + 1] : NULL);
	end_copies(&batch);
	for (u32 i = 0; i < count; i++)
		size += packets[i].header.packet_bits / 8;
	error = headroom_take(&stream->headroom, stream->fd, size) ?:
			write_out(stream->fd, packets, &batch, -start % PAGE);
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
