// SPDX-License-Identifier: MIT
#include "ust/registry.h"

#include "core/description.h"
#include "ust/system.h"

static int populate(const struct registry *registry, void *start, size_t size)
{
	return registry->backed ? 0 : system_populate(start, size);
}

static bool holds(const struct registry *registry, u64 entry, u64 hash, const void *description,
		  u32 size)
{
	u32 offset = entry;

	return entry >> 32 == hash &&
	       (u64)offset + size <= offsetof(struct wisp_registry, heap) + registry->heap_size &&
	       !memcmp((const u8 *)registry->shared + offset, description, size);
}

/* Returns the copy's offset in the registry, or -errno. */
static long append(const struct registry *registry, const void *description, u32 size)
{
	u64 start = READ_ONCE(registry->shared->heap_used);
	int error;

	/* Each event tries again after a failure, so that must take no room. */
	do {
		if (size > registry->heap_size || start > registry->heap_size - size)
			return -E2BIG;
		error = populate(registry, registry->shared->heap + start, size);
		if (error)
			return error;
	} while (!compare_and_swap(&registry->shared->heap_used, &start, start + size));
	memcpy(registry->shared->heap + start, description, size);
	return offsetof(struct wisp_registry, heap) + start;
}

int registry_claim(const struct registry *registry, const void *description)
{
	u32 size = ((const struct wisp_description_header *)description)->size;
	u64 hash = wisp_hash(description, size) >> 32;
	long offset = 0;

	for (int id = 0; id < WISP_REGISTRY_EVENTS; id++) {
		u64 *slot = &registry->shared->index[id], entry;
		bool new_page = !id || (uintptr_t)slot % WISP_RING_ALIGN == 0;
		int error = new_page ? populate(registry, slot, sizeof(*slot)) : 0;

		if (error)
			return error;
		entry = smp_load_acquire(slot);
		if (!entry) {
			offset = offset ?: append(registry, description, size);
			if (offset < 0)
				return offset;
			if (compare_and_swap(slot, &entry, hash << 32 | offset))
				return id;
		}
		if (holds(registry, entry, hash, description, size))
			return id;
	}
	return -E2BIG;
}
