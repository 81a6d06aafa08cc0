// SPDX-License-Identifier: MIT
#include "ust/arena.h"

#include "core/hash.h"
#include "ust/system.h"

/* Address space, inaccessible until it is needed, so that mlockall() does not fill it. */
#define ARENA_SIZE (32U << 20)
#define ARENA_STEP (256U << 10)
#define BUCKETS 2048

struct item {
	u32 next;
	u32 size;
	u64 number;
	u8 bytes[];
};

char *arena;
static u32 buckets[BUCKETS];
static u64 used = ARENA_ZEROS;
static u32 accessible;
static u32 numbers;

static bool make_accessible(u32 end)
{
	char *none = NULL;

	if (end <= smp_load_acquire(&accessible))
		return true;
	if (!smp_load_acquire(&arena)) {
		long fresh = system_map(NULL, ARENA_SIZE, PROT_NONE, 0, -1);

		if (fresh < 0)
			return false;
		if (!compare_and_swap(&arena, &none, (char *)fresh))
			system_call(munmap, fresh, ARENA_SIZE);
	}
	end = round_up(end, ARENA_STEP);
	if (system_call(mprotect, arena, end, READ_WRITE))
		return false;
	/* Losing a race lowers this, which only costs another mprotect. */
	smp_store_release(&accessible, end);
	return true;
}

void arena_commit(void)
{
	make_accessible(ARENA_SIZE);
}

bool arena_holds(const void *address)
{
	return READ_ONCE(arena) && (uintptr_t)address - (uintptr_t)arena < ARENA_SIZE;
}

static struct item *item_of(u32 offset)
{
	return (struct item *)(arena + offset) - 1;
}

static u32 find(u32 offset, const void *bytes, u32 size)
{
	for (; offset; offset = item_of(offset)->next)
		if (item_of(offset)->size == size && !memcmp(arena + offset, bytes, size))
			break;
	return offset;
}

u32 arena_store_private(const void *bytes, u32 size)
{
	u64 whole = sizeof(struct item) + round_up((u64)size, sizeof(u64));
	u64 start = __atomic_fetch_add(&used, whole, __ATOMIC_RELAXED);
	u32 offset = start + sizeof(struct item);

	if (start + whole > ARENA_SIZE || !make_accessible(start + whole))
		return 0;
	item_of(offset)->size = size;
	memcpy(arena + offset, bytes, size);
	return offset;
}

u32 arena_store(const void *bytes, u32 size)
{
	u32 *bucket = &buckets[wisp_hash(bytes, size) % BUCKETS];
	u32 first = smp_load_acquire(bucket), fresh = 0;

	do {
		u32 known = find(first, bytes, size);

		if (known)
			return known;
		fresh = fresh ?: arena_store_private(bytes, size);
		if (!fresh)
			return 0;
		item_of(fresh)->next = first;
	} while (!compare_and_swap(bucket, &first, fresh));
	return fresh;
}

u32 arena_store_numbered(const void *bytes, u32 size, u32 *number)
{
	u32 offset = arena_store(bytes, size);
	u64 none = 0;

	if (!offset)
		return 0;
	if (!READ_ONCE(item_of(offset)->number))
		compare_and_swap(&item_of(offset)->number, &none,
				 __atomic_add_fetch(&numbers, 1, __ATOMIC_RELAXED));
	*number = READ_ONCE(item_of(offset)->number);
	return offset;
}
