// SPDX-License-Identifier: MIT
/* A withheld switch is noticed if, and only if, the recording would have had it. */
#include "tests/unit/unit.h"

#include "consumerd/capture/task_versions.h"
#include "consumerd/source/kernel/perf/facts.c"
#include "consumerd/source/kernel/perf/follow.c"
#include "consumerd/source/kernel/recipe.h"

#define FIRST_ID (1U << 21) /* so that /proc has none of these threads */

static struct session session = { .clock.created = 1 };
static struct channel channel = { &session };
static struct holes holes;
static struct buffer minor_gaps = { .channel = &channel, .holes = &holes };
static struct target target = { .session = &session };
static struct reader_group group = { .tasks.tasks = &target.tasks };
static struct link_cpu cpu;
static struct perf_link perf_link = { .target = &target,
				      .minor_gaps = &minor_gaps,
				      .switches = { .previous = 4, .next = 8 },
				      .cpus = &cpu };
static u64 now = 1;

static u32 id(u32 number)
{
	return number ? FIRST_ID + number : 0;
}

static struct task *thread(u32 number, u32 process)
{
	struct task *task = task_revise(&target.tasks, id(number), ++now);

	task->pid = id(process);
	task->exited = false;
	return task;
}

static bool take(u32 previous, u32 next)
{
	u32 raw[] = { 0, id(previous), id(next) };
	struct perf_sample perf = { { &group, .perf_time = ++now, now },
				    .raw = cursor_over(raw, sizeof(raw)) };
	autofree hole_list marked = {};

	group.tasks.complete_until = now;
	follow_check_switch(&(struct kernel_sample){ &perf_link, &perf });
	marked = holes_take(&holes);
	return marked.count;
}

static void start(pid_t root)
{
	tasks_free(&target.tasks);
	target.pid = root;
	tasks_init(&target.tasks, &target.spec);
	for (u32 number = 1; number <= 12; number++)
		thread(number, number == 11 ? 10 : number);
}

static struct wisp_recipe *track_process(u32 number)
{
	struct filter_set set = { "pid", { &(s64){ id(number) }, 1 } };
	autofree struct wisp_filter *filter = NULL;
	autofree kernel_fields operands = {};
	struct kernel_event event = {};

	assert_int_equal(filter_compile(NULL, &set, 1, &filter), 0);
	assert_int_equal(recipe_find_operands(&event, filter, &operands), 0);
	return recipe_make(&event, 0, &(kernel_fields){}, filter, &operands);
}

static void a_broken_chain_is_noticed(void **state)
{
	start(0);
	assert_false(take(1, 2));
	assert_false(take(2, 0));
	assert_true(take(3, 1));
	assert_false(take(1, 2));
	cpu.last_switch.known = false;
	assert_false(take(3, 4));

	start(id(7));
	thread(7, 7)->followed = true;
	assert_false(take(5, 6));
	assert_true(take(7, 8));
	assert_false(take(8, 7));
	assert_true(take(9, 1));

	start(0);
	perf_link.tracker = track_process(4);
	assert_false(take(7, 8));
	assert_true(take(4, 5));
	assert_false(take(5, 4));
	assert_true(take(6, 1));
	free(steal(perf_link.tracker));
}

/* Thread 11 execs, and swaps ids with its leader, 10. */
static void an_exec_breaks_no_chain(void **state)
{
	struct task *leader;

	start(0);
	cpu.last_switch.known = false;
	assert_false(take(0, 11));
	assert_true(take(10, 10));

	thread(10, 10)->exited = true;
	assert_false(take(11, 10));
	assert_false(take(10, 11));
	assert_false(take(10, 11));
	leader = thread(10, 10);
	leader->replaced_leader = true;
	leader->exec_time = now;
	assert_false(take(10, 11));
	assert_true(take(10, 0));

	/* An ordinary exit excuses neither the switch before it nor the one after. */
	thread(10, 10)->exited = true;
	assert_true(take(10, 10));
	assert_true(take(12, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_broken_chain_is_noticed),
		cmocka_unit_test(an_exec_breaks_no_chain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
