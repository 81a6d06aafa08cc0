// SPDX-License-Identifier: MIT
#include "ust/pages.h"

#include "ust/system.h"

/* Either takes about 15 us: making the first, or mapping the second once it has been made. */
#define GRANULE_MIN (16ULL << 10)
#define MAPPED_AT_ONCE (128ULL << 10)
#define AMPLE_LEAD (2ULL << 20) /* the fastest writer takes 2 ms over that */

/* What one bit of a handle's `mapped` stands for. */
static u32 granule_shift(const struct mapped_buffer *buffer)
{
	u64 ring = buffer->data_mask + 1;

	return __builtin_ctzll(max(ring / RING_GRANULES, min(ring, GRANULE_MIN)));
}

/* The first offset from @offset on that is not mapped, or @end. */
static u64 first_unmapped(const struct mapped_buffer *buffer, const struct ring_handle *handle,
			  u64 offset, u64 end)
{
	u32 shift = granule_shift(buffer);

	for (u64 granule = offset >> shift; granule << shift < end; granule++)
		if (!(READ_ONCE(handle->mapped[granule / 64]) >> granule % 64 & 1))
			return max(granule << shift, offset);
	return end;
}

bool pages_mapped(const struct mapped_buffer *buffer, const struct ring_handle *handle,
		  u64 position, u64 size)
{
	u64 offset = position & buffer->data_mask, end = min(offset + size, buffer->data_mask + 1);

	return first_unmapped(buffer, handle, offset, end) == end;
}

int pages_map(struct mapped_buffer *buffer, struct ring_handle *handle, u64 position, u64 size)
{
	u32 shift = granule_shift(buffer);
	u64 ring = buffer->data_mask + 1, granule = 1ULL << shift;
	u64 offset = position & buffer->data_mask,
	    end = min(round_up(offset + size, granule), ring);
	u64 start = first_unmapped(buffer, handle, offset, end) & -granule;
	u64 backed = min(READ_ONCE(handle->ring->backed), ring);
	int error;

	/* The daemon is not troubled for only a few events, or while it is well ahead. */
	if (start && backed < min(ring, end + AMPLE_LEAD))
		buffer_ring_doorbell(buffer, handle, WISP_BELL_PAGES);
	if (backed >= end) {
		end = max(end, min(backed, start + MAPPED_AT_ONCE) & -granule);
		error = system_map_present(handle->data + start, end - start);
	} else {
		error = system_populate(handle->data + start, end - start);
	}
	for (u64 bit = start >> shift; !error && bit < end >> shift; bit++)
		__atomic_or_fetch(&handle->mapped[bit / 64], 1ULL << bit % 64, __ATOMIC_RELAXED);
	return error;
}

u64 pages_end(const struct mapped_buffer *buffer, const struct ring_handle *handle, u64 position)
{
	u64 offset = position & buffer->data_mask;

	return position - offset +
	       first_unmapped(buffer, handle, offset, wisp_subbuf_end(&buffer->geometry, offset));
}
