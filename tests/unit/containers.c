// SPDX-License-Identifier: MIT
/* The map, the heap, the range set and number printing, against plain arrays and printf. */
#include "tests/unit/unit.h"

#include "analyze/write/digits.h"
#include "common/base/heap.h"
#include "common/base/map.h"
#include "common/base/ranges.h"

#define PLACES 300

static void digits_agree_with_printf(void **unused)
{
	uint64_t seed = 1;

	for (int i = 0; i < 300000; i++) {
		u64 value =
			(random_below(&seed, 1ULL << 32) << 32 | random_below(&seed, 1ULL << 32)) >>
			i % 64;
		char ours[4 * DIGITS_ROOM], theirs[sizeof(ours)];

		*put_nine(put_hex(put_signed(put_decimal(ours, value), -value), value),
			  value % 1000000000) = '\0';
		snprintf(theirs, sizeof(theirs), "%llu%lld0x%llx%09llu", value, (s64)-value, value,
			 value % 1000000000);
		assert_string_equal(ours, theirs);
	}
}

static void map_agrees_with_an_array(void **unused)
{
	automap struct map map = {};
	u64 expected[PLACES] = {};
	uint64_t seed = 2;

	for (int i = 0; i < 100000; i++) {
		u32 key = random_below(&seed, PLACES);
		u64 *value = map_look(&map, key);

		assert_int_equal(value ? *value : 0, expected[key]);
		if (value && random_below(&seed, 2)) {
			map_remove(&map, value);
			expected[key] = 0;
		} else {
			expected[key] = ++*map_get(&map, key, u64);
		}
	}
}

static bool is_less(u64 a, u64 b)
{
	return a < b;
}

static void heap_gives_the_least_item(void **unused)
{
	autofree VECTOR(u64) heap = {};
	u64 counts[PLACES + 1] = { [PLACES] = 1 };
	uint64_t seed = 4;

	for (int i = 0; i < 100000; i++) {
		u64 value = random_below(&seed, PLACES), least = 0;

		while (!counts[least])
			least++;
		assert_int_equal(heap.count ? heap.items[0] : PLACES, least);
		if (heap.count && random_below(&seed, 2)) {
			heap_pop(&heap, is_less);
			counts[least]--;
		} else {
			heap_push(&heap, value, is_less);
			counts[value]++;
		}
	}
}

static void subtract(void *total, u64 size)
{
	*(u64 *)total -= size;
}

static void ranges_agree_with_an_array(void **unused)
{
	u64 totals[7] = {}, *owners[2 * PLACES] = {};
	struct ranges ranges = {};
	u64 next = 0;
	uint64_t seed = 3;

	for (int i = 0; i < 20000; i++) {
		u64 start = random_below(&seed, PLACES), size = random_below(&seed, 30);
		u64 *owner = i % 3 ? &totals[i % ARRAY_SIZE(totals)] : NULL;
		const struct range *found = ranges_find(&ranges, start, 1);

		assert_ptr_equal(found ? found->value : NULL, owners[start]);
		ranges_remove(&ranges, start, size, subtract);
		if (owner) {
			ranges_add(&ranges, start, size, owner);
			*owner += size;
		}
		while (size--)
			owners[start + size] = owner;
	}
	ranges_for_each(range, &ranges)
		for (; next < range->end; next++)
			assert_ptr_equal(owners[next], next < range->start ? NULL : range->value);
	for (; next < ARRAY_SIZE(owners); next++)
		assert_null(owners[next]);
	ranges_remove(&ranges, 0, ~0ULL, subtract);
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		assert_int_equal(totals[i], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(digits_agree_with_printf),
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(heap_gives_the_least_item),
		cmocka_unit_test(ranges_agree_with_an_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
