// SPDX-License-Identifier: MIT
/* A withheld switch is noticed if, and only if, the recording would have had it. */
#include "tests/unit/unit.h"

#include "consumerd/kernel/perf/switches.c"

static struct tasks tasks;
static struct cpu_holder holder;

static bool take(u32 previous, u32 next)
{
	const struct switch_format format = { .previous = 4, .next = 8 };
	u32 raw[] = { 0, previous, next };

	return switches_were_withheld(&format, &holder, &tasks, cursor_over(raw, sizeof(raw)));
}

static void a_broken_chain_is_noticed(void **state)
{
	assert_false(take(1, 2));
	assert_false(take(2, 0));
	assert_true(take(3, 1));
	assert_false(take(1, 2));
	holder.known = false;
	assert_false(take(3, 4));

	tasks.following = true;
	tid_put(tasks.followed_globally, 7, true);
	assert_false(take(5, 6));
	assert_true(take(7, 8));
	assert_false(take(8, 7));
	assert_true(take(9, 1));

	tasks.following = false;
	tasks.tracking = true;
	tid_put(tasks.tracked_globally, 4, true);
	assert_false(take(7, 8));
	assert_true(take(4, 5));
	assert_false(take(5, 4));
	assert_true(take(6, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_broken_chain_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
