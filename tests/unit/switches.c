// SPDX-License-Identifier: MIT
/* A withheld switch is noticed if, and only if, the recording would have had it. */
#include "tests/unit/unit.h"

#include "consumerd/source/kernel/perf/switches.c"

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

static bool take_from(u32 pid, u32 previous, bool reaped, u32 next)
{
	switches_allow_for_exec(&holder, &tasks, pid, previous, reaped);
	return take(previous, next);
}

/* Thread 11 execs, and swaps ids with its leader, 10. */
static void an_exec_breaks_no_chain(void **state)
{
	struct task *leader = &tasks.slots[10];

	tasks.following = tasks.tracking = holder.known = false;
	leader->tid = 10;
	assert_false(take_from(0, 0, false, 11));
	assert_true(take_from(10, 10, false, 10));

	for (int reaped = 0; reaped < 2; reaped++) {
		switches_take_exit(&holder, leader);
		assert_false(take_from(reaped ? 11 : 10, 11, reaped, 10));
	}
	assert_false(take_from(10, 10, false, 11));
	assert_false(take_from(10, 10, false, 11));
	switches_take_exec(&holder, leader);
	assert_false(take_from(10, 10, false, 11));
	assert_true(take_from(10, 10, false, 0));

	/* An ordinary exit excuses neither the switch before it nor the one after. */
	switches_take_exit(&holder, leader);
	assert_true(take_from(10, 10, false, 10));
	switches_take_exit(&holder, leader);
	assert_true(take_from(12, 12, false, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_broken_chain_is_noticed),
		cmocka_unit_test(an_exec_breaks_no_chain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
