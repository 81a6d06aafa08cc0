// SPDX-License-Identifier: MIT
#include "tests/unit/unit.h"

#include <sched.h>

#include "consumerd/control/loop.h"
#include "consumerd/control/parallel.h"
#include "consumerd/session/placement.h"

static u32 calls[WISP_GROUPS_MAX], arrived, served[2];
static struct watch *signals[2];

static void count_call(void *unused, u32 group)
{
	__atomic_add_fetch(&calls[group], 1, __ATOMIC_RELAXED);
}

static void each_group_is_worked_on_once(void **state)
{
	for (u32 count = 0; count <= WISP_GROUPS_MAX; count++) {
		memset(calls, 0, sizeof(calls));
		parallel_for(count, count_call, NULL);
		parallel_for_serving(count, count, count_call, NULL, state);
		for (u32 group = 0; group < WISP_GROUPS_MAX; group++)
			assert_int_equal(calls[group], group < count ? 2 : 0);
	}
}

static void meet_the_others(void *count, u32 group)
{
	__atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
	while (READ_ONCE(arrived) < *(u32 *)count)
		sched_yield();
}

static void hold_a_meeting(void *state)
{
	u32 count = placement_allowed_count();

	arrived = 0;
	parallel_for_serving(count, count, meet_the_others, &count, state);
}

static void as_many_groups_as_cpus_are_worked_on_at_once(void **state)
{
	hold_a_meeting(state);
	assert_int_equal(arrived, placement_allowed_count());
}

static void note_served(void *count)
{
	__atomic_add_fetch((u32 *)count, 1, __ATOMIC_SEQ_CST);
}

static void wait_until_the_other_is_served(void *unused, u32 group)
{
	loop_poke(signals[0]);
	loop_poke(signals[1]);
	while (!READ_ONCE(served[1]))
		sched_yield();
}

static void long_work_for_one_owner_lets_the_loop_serve_another(void **state)
{
	for (int owner = 0; owner < 2; owner++) {
		signals[owner] = loop_signal(note_served, &served[owner]);
		loop_make_urgent(signals[owner], &served[owner]);
	}
	parallel_for_serving(1, 0, wait_until_the_other_is_served, NULL, &served[0]);
	assert_int_equal(served[0], 0);
	assert_int_equal(served[1], 1);
	loop_remove(signals[0]);
	loop_remove(signals[1]);
}

static void long_work_can_be_shared_out_in_its_turn(void **state)
{
	parallel_aside(hold_a_meeting, state, state);
	assert_int_equal(arrived, placement_allowed_count());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_group_is_worked_on_once),
		cmocka_unit_test(as_many_groups_as_cpus_are_worked_on_at_once),
		cmocka_unit_test(long_work_for_one_owner_lets_the_loop_serve_another),
		cmocka_unit_test(long_work_can_be_shared_out_in_its_turn),
	};

	placement_start_up(false);
	parallel_start_up();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
