// SPDX-License-Identifier: MIT
/* Whatever the verifier lets through stays inside its buffers, which here end at guard pages. */
#include "tests/unit/unit.h"

#include <stdio.h>
#include <sys/mman.h>

#include "core/recipe.h"

#define PAGE 4096

static uint64_t seed = 1;

u64 wisp_host_fact(struct wisp_fetch *fetch, enum wisp_fact fact)
{
	return fact;
}

void wisp_host_procname(struct wisp_fetch *fetch, u8 *to)
{
	memset(to, 'n', WISP_COMM_SIZE);
}

u32 wisp_host_stack(struct wisp_fetch *fetch, bool user, u8 *to)
{
	memset(to, 1, WISP_STACK_MAX * sizeof(u64));
	return WISP_STACK_MAX;
}

void wisp_host_note_code(struct wisp_fetch *fetch, u64 address)
{
}

bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address, u32 size)
{
	memset(to, 1, size);
	memset(to, 0, min(size, 2U));
	*(u8 *)to = random_below(&seed, 11); /* a socket's family, at times */
	return random_below(&seed, 50);
}

long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address, u32 size)
{
	u32 length = random_below(&seed, 2) ? size : random_below(&seed, min(size, 40U));

	memset(to, 's', size);
	if (length < size)
		to[length] = 0;
	return random_below(&seed, 10) ? (long)length : -EFAULT;
}

void wisp_host_show_ip(char *to, const void *address, bool version6)
{
	sprintf(to, "%045d", 0);
}

/* The address just past @size usable bytes. */
static u8 *guarded_end(size_t size)
{
	size_t usable = round_up(size, PAGE);
	u8 *memory = mmap(NULL, usable + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	assert_int_equal(mprotect(memory + usable, PAGE, PROT_NONE), 0);
	return memory + usable;
}

static struct wisp_step random_step(void)
{
	struct wisp_step step;
	struct wisp_fetch_needs needs;

	do {
		step = (struct wisp_step){
			.kind = random_below(&seed, WISP_STEP_COUNT),
			.size = random_below(&seed, 2) *
				random_below(&seed, random_below(&seed, 9) ? 9 : 3000),
			.from = random_below(&seed, random_below(&seed, 2) ? 2 : WISP_RAW_MAX),
			.add = random_below(&seed, 2) ? (s64)random_below(&seed, 3) :
							(s64)(seed << 7),
			.mask = ~0ULL,
		};
	} while (wisp_fetch_verify((struct wisp_step[]){ step, { WISP_STEP_END } }, 2, &needs));
	return step;
}

static void verified_programs_stay_in_bounds(void **state)
{
	u8 *raw_end = guarded_end(WISP_RAW_MAX + WISP_FETCH_SLACK) - WISP_FETCH_SLACK;
	u8 *limit = guarded_end(WISP_OUTPUT_MAX + WISP_FETCH_SLACK) - WISP_FETCH_SLACK;
	int exact = 0, overflowed = 0;

	for (u8 *byte = raw_end - WISP_RAW_MAX; byte < raw_end; byte++)
		*byte = random_below(&seed, 256);
	for (int round = 0; round < 20000; round++) {
		u32 count = 1 + random_below(&seed, random_below(&seed, 2) ? 4 : 40);
		struct wisp_step steps[40];
		struct wisp_fetch_needs needs;
		struct wisp_fetch fetch;
		u8 *start, *end;

		for (u32 i = 0; i + 1 < count; i++)
			steps[i] = random_step();
		steps[count - 1] = (struct wisp_step){ WISP_STEP_END };
		if (wisp_fetch_verify(steps, count, &needs))
			continue;
		fetch = (struct wisp_fetch){ raw_end - needs.input, needs.input, .limit = limit };
		start = limit - (needs.varies ? WISP_OUTPUT_MAX : needs.output);
		end = wisp_fetch_run(&fetch, steps, start);
		if (!needs.varies)
			assert_ptr_equal(end, limit);
		assert_true(end <= limit);
		exact += !needs.varies;
		overflowed += !end;
	}
	assert_true(exact > 1000 && overflowed > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verified_programs_stay_in_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
