// SPDX-License-Identifier: MIT
#include "ust/arena.h"

#include "core/hash.h"
#include "ust/space.h"
#include "ust/thread.h"

/* Address space, inaccessible until it is needed, so that mlockall() does not fill it. */
#define ARENA_STEP (256U << 10)
#define BANK_SIZE_MAX (8U << 20)
#define BANKS 4 /* the lasting part is as large as all of them */
#define BUCKETS 1024
#define HAZARDS 512

struct item {
	u32 next;
	u32 size;
	u64 number;
	u8 bytes[];
};

/* With the generation above the value in each word, one swap of `fill` empties a bank. */
struct region {
	u64 fill; /* bytes used */
	u32 pins;
	u32 accessible;
	u64 buckets[BUCKETS]; /* an offset */
};

/* Never freed: libc reuses a dead thread's storage, and the next thread there takes this over. */
struct hazard {
	const struct traced_thread *owner;
	u32 generation;
} __aligned(WISP_CACHE_LINE);

char *arena;
static u32 bank_size;
static struct region regions[1 + BANKS];
static struct region *const lasting = regions;
static struct hazard hazards[HAZARDS];
static u32 hazards_used;
static u32 numbers;

static s32 start_of(const struct region *region)
{
	return -(region - regions) * bank_size;
}

static u32 size_of(const struct region *region)
{
	return region == lasting ? BANKS * bank_size : bank_size;
}

static bool reserve(void)
{
	char *none = NULL;
	u32 unset = 0;
	long fresh;

	if (smp_load_acquire(&arena))
		return true;
	compare_and_swap(&bank_size, &unset,
			 round_up(min(space_share() / (8 * BANKS) + 1, BANK_SIZE_MAX), ARENA_STEP));
	fresh = system_map_unlocked(2 * size_of(lasting), PROT_NONE, -1);
	if (fresh < 0)
		return false;
	if (!compare_and_swap(&arena, &none, (char *)fresh + size_of(lasting)))
		system_call(munmap, fresh, 2 * size_of(lasting));
	return true;
}

static bool make_accessible(struct region *region, u32 end)
{
	if (end <= smp_load_acquire(&region->accessible))
		return true;
	end = round_up(end, ARENA_STEP);
	if (system_call(mprotect, arena + start_of(region), end, READ_WRITE))
		return false;
	/* Losing a race lowers this, which only costs another mprotect. */
	smp_store_release(&region->accessible, end);
	return true;
}

void arena_commit(void)
{
	for (struct region *region = regions; reserve() && region <= regions + BANKS; region++)
		make_accessible(region, size_of(region));
}

bool arena_holds(const void *address)
{
	uintptr_t middle = (uintptr_t)smp_load_acquire(&arena);

	return middle && (uintptr_t)address - (middle - size_of(lasting)) < 2 * size_of(lasting);
}

static struct item *item_of(s32 offset)
{
	return (struct item *)(arena + offset) - 1;
}

static u32 find(u32 offset, const void *bytes, u32 size)
{
	for (; offset; offset = item_of(offset)->next)
		if (item_of(offset)->size == size && !memcmp(arena_at(offset), bytes, size))
			break;
	return offset;
}

static u32 append(struct region *region, const void *bytes, u32 size)
{
	u64 whole = sizeof(struct item) + round_up((u64)size, sizeof(u64));
	u64 fill = READ_ONCE(region->fill), start;
	u32 offset;

	do {
		start = ARENA_ZEROS + (u32)fill;
		if (!reserve() || start + whole > size_of(region) ||
		    !make_accessible(region, start + whole))
			return 0;
	} while (!compare_and_swap(&region->fill, &fill, fill + whole));
	offset = start_of(region) + start + sizeof(struct item);
	item_of(offset)->size = size;
	memcpy(item_of(offset)->bytes, bytes, size);
	return offset;
}

u32 arena_store_private(const void *bytes, u32 size)
{
	return append(lasting, bytes, size);
}

u32 arena_store_in(struct region *region, const void *bytes, u32 size)
{
	u64 *bucket = &region->buckets[wisp_hash(bytes, size) % BUCKETS];
	u64 head = smp_load_acquire(bucket), generation = READ_ONCE(region->fill) >> 32;
	u32 fresh = 0;

	do {
		u32 first = head >> 32 == generation ? head : 0;
		u32 known = find(first, bytes, size);

		if (known)
			return known;
		fresh = fresh ?: append(region, bytes, size);
		if (!fresh)
			return 0;
		item_of(fresh)->next = first;
	} while (!compare_and_swap(bucket, &head, generation << 32 | fresh));
	return fresh;
}

u32 arena_store(const void *bytes, u32 size)
{
	return arena_store_in(lasting, bytes, size);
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

/* Pairs with is_free(): either that sees the pin, or our caller sees the generation move. */
static struct region *pin(struct region *region)
{
	__atomic_add_fetch(&region->pins, 1, __ATOMIC_SEQ_CST);
	smp_mb__after_atomic();
	return region;
}

struct region *arena_pin(s32 offset)
{
	return pin(offset < 0 ? &regions[-offset / bank_size + 1] : lasting);
}

void arena_unpin(struct region *region)
{
	__atomic_sub_fetch(&region->pins, 1, __ATOMIC_RELEASE);
}

/*
 * No barrier follows a hazard, so one may still be in a store buffer when its generation ends. A
 * bank therefore stays unused for all of the next, during which a daemon makes dozens of system
 * calls.
 */
static bool is_free(const struct region *bank, u32 served, u32 current)
{
	if (!served)
		return true;
	smp_mb();
	if (current - served < 2 || smp_load_acquire(&bank->pins))
		return false;
	for (u32 i = 0; i < min(READ_ONCE(hazards_used), HAZARDS); i++)
		if (smp_load_acquire(&hazards[i].generation) == served)
			return false;
	return true;
}

/* Threads that race here pick the same one, as a rule: the first that will do. */
static struct region *bank_for(u32 generation)
{
	struct region *bank;

	for (bank = regions + 1; bank <= regions + BANKS; bank++)
		if (READ_ONCE(bank->fill) >> 32 == generation)
			return bank;
	for (bank = regions + 1; bank <= regions + BANKS; bank++) {
		u64 fill = smp_load_acquire(&bank->fill);

		if (process_generation() != generation)
			break;
		if (fill >> 32 != generation && is_free(bank, fill >> 32, generation))
			compare_and_swap(&bank->fill, &fill, (u64)generation << 32);
		if (READ_ONCE(bank->fill) >> 32 == generation)
			return bank;
	}
	return NULL;
}

struct region *arena_open_bank(void)
{
	for (;;) {
		u32 generation = process_generation();
		struct region *bank = bank_for(generation);

		if (bank)
			pin(bank);
		if (process_generation() == generation)
			return bank;
		if (bank)
			arena_unpin(bank);
	}
}

u32 *arena_find_hazard(void)
{
	static u32 never_unused = 1;
	u32 used = min(READ_ONCE(hazards_used), HAZARDS);

	if (thread.cloned)
		return &never_unused;
	for (u32 i = 0; i < used; i++)
		if (READ_ONCE(hazards[i].owner) == &thread)
			return &hazards[i].generation;
	while (used < HAZARDS && !compare_and_swap(&hazards_used, &used, used + 1))
		;
	if (used == HAZARDS)
		return &never_unused;
	WRITE_ONCE(hazards[used].owner, &thread);
	return &hazards[used].generation;
}

void arena_forget_other_hazards(void)
{
	for (u32 i = 0; i < hazards_used; i++)
		if (hazards[i].owner != &thread)
			hazards[i].generation = 0;
}
