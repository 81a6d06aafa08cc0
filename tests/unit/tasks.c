// SPDX-License-Identifier: MIT
/* The task table answers for any time that a reader has yet to pass, however far ahead it is. */
#include "tests/unit/unit.h"

#include "consumerd/capture/task_versions.h"

/* /proc has none of these. */
#define SHELL (1U << 21)
#define CHILD (SHELL + 1)
#define STRANGER (SHELL + 2)

static struct target_spec target = { SHELL };
static struct tasks tasks;
static struct task_cache cache;

static void send(u16 type, u16 misc, u64 time, const void *body, size_t size, const char *text)
{
	struct perf_event_header header = { type, misc };
	autotext struct text record = {};
	char padded[32] = {};

	text_add(&record, &header, sizeof(header));
	text_add(&record, body, size);
	if (text)
		text_add(&record, strcpy(padded, text), sizeof(padded));
	text_add(&record, (u64[]){ 0, time, 0 }, 3 * sizeof(u64));
	((struct perf_event_header *)record.bytes)->size = record.length;
	tasks_take(&tasks, (void *)record.bytes);
	cache.complete_until = time;
}

static void forks(u64 time, u32 parent, u32 child)
{
	send(PERF_RECORD_FORK, 0, time, (u32[]){ child, parent, child, parent }, 16, NULL);
}

static void exits(u64 time, u32 pid)
{
	send(PERF_RECORD_EXIT, 0, time, (u32[]){ pid, 0, pid, 0 }, 16, NULL);
}

static void execs(u64 time, u32 pid, const char *name)
{
	send(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, time, (u32[]){ pid, pid }, 8, name);
}

static void maps(u64 time, u32 pid, u64 start, const char *path)
{
	send(PERF_RECORD_MMAP2, 0, time,
	     (u64[]){ (u64)pid << 32 | pid, start, 0x1000, 0, 0, 7, 0, 0 }, 64, path);
}

static void assert_mapped(u32 pid, u64 time, u64 address, const char *path)
{
	struct code_map map = {};

	tasks_find_mapping(&tasks, pid, time, address, &map);
	assert_string_equal(map.path ?: "nothing", path);
	free((char *)map.path);
}

static int start(void **state)
{
	tasks_init(&tasks, &target);
	tasks.wants_mappings = true;
	cache = (struct task_cache){ &tasks };
	task_newest(&tasks, SHELL)->followed = true;
	execs(1, SHELL, "sh");
	maps(2, SHELL, 0x1000, "/bin/sh");
	return 0;
}

static int finish(void **state)
{
	tasks_free(&tasks);
	return tasks.versions;
}

static void a_reader_that_is_behind_sees_the_past(void **state)
{
	forks(10, SHELL, CHILD);
	execs(20, CHILD, "make");
	maps(21, CHILD, 0x1000, "/bin/make");
	maps(25, CHILD, 0x1800, "/plugin.so");
	exits(30, CHILD);
	forks(40, STRANGER, CHILD);

	assert_false(tasks_at(&cache, CHILD, 40)->followed);
	assert_true(tasks_at(&cache, CHILD, 35)->followed && tasks_at(&cache, CHILD, 35)->exited);
	assert_string_equal(tasks_at(&cache, CHILD, 19)->name, "sh");
	assert_string_equal(tasks_at(&cache, CHILD, 20)->name, "make");
	assert_mapped(CHILD, 15, 0x1900, "/bin/sh");
	assert_mapped(CHILD, 22, 0x1900, "/bin/make");
	assert_mapped(CHILD, 26, 0x1900, "/plugin.so");
	assert_mapped(CHILD, 26, 0x1100, "/bin/make");
	assert_mapped(CHILD, 40, 0x1100, "nothing");
}

static void a_cached_answer_ends_where_the_sideband_did(void **state)
{
	assert_string_equal(tasks_at(&cache, SHELL, 2)->name, "sh");
	execs(3, SHELL, "make");
	assert_string_equal(tasks_at(&cache, SHELL, 3)->name, "make");
}

static void an_exit_before_any_mapping_is_a_detachment(void **state)
{
	execs(10, SHELL, "sudo");
	exits(11, SHELL);
	maps(12, SHELL, 0x1000, "/bin/sudo");
	forks(13, SHELL, CHILD);
	assert_int_equal(tasks.detached, 2);
	exits(14, CHILD);
	exits(15, SHELL);
	assert_int_equal(tasks.detached, 0);
}

static void a_detached_task_ends_without_a_record(void **state)
{
	execs(10, SHELL, "sudo");
	exits(11, SHELL);
	assert_int_equal(tasks.detached, 1);
	tasks_poll_detached(&tasks, 15, 18);
	assert_int_equal(tasks.detached, 1);
	tasks_poll_detached(&tasks, 20, 22);
	assert_int_equal(tasks.detached, 0);
	assert_true(tasks_at(&cache, SHELL, 20)->exited);
}

static void mapping_the_same_pages_again_takes_no_room(void **state)
{
	size_t versions = tasks.versions;

	for (u64 time = 10; time < 1000; time++)
		maps(time, SHELL, 0x8000, "/memfd:jit");
	assert_int_equal(tasks.versions, versions);
	assert_int_equal(task_newest(&tasks, SHELL)->space->maps.count, 2);
}

static void a_file_that_is_mapped_again_may_be_another(void **state)
{
	u64 before = tasks_at(&cache, SHELL, 2)->space_id;

	maps(10, SHELL, 0x1000, "/bin/sh");
	assert_int_not_equal(tasks_at(&cache, SHELL, 10)->space_id, before);
}

static void covered_mappings_are_shed_without_stacks_too(void **state)
{
	tasks.wants_mappings = false;
	for (u64 time = 10; time < 10000; time++)
		maps(time, SHELL, 0x8000, time % 2 ? "/one.so" : "/other.so");
	assert_in_range(task_newest(&tasks, SHELL)->space->maps.count, 2, 2000);
}

static void a_command_may_have_started_during_a_loss(void **state)
{
	task_newest(&tasks, SHELL)->waiting = true;
	tasks_take_loss(&tasks, 10, 20);
	assert_true(tasks_at(&cache, SHELL, 5)->waiting);
	assert_false(tasks_at(&cache, SHELL, 15)->waiting);
}

static void a_name_is_in_doubt_from_a_loss_to_the_next_rename(void **state)
{
	tasks_take_loss(&tasks, 10, 20);
	execs(30, SHELL, "make");
	assert_false(tasks_at(&cache, SHELL, 5)->name_in_doubt);
	assert_true(tasks_at(&cache, SHELL, 25)->name_in_doubt);
	assert_false(tasks_at(&cache, SHELL, 30)->name_in_doubt);
}

static void many_short_processes_take_bounded_room(void **state)
{
	for (u64 time = 100; time < 500000; time += 10) {
		u32 pid = SHELL + time;

		task_newest(&tasks, SHELL)->gone_at = 0; /* as if it were alive */
		forks(time, SHELL, pid);
		exits(time + 1, pid);
		tasks_sweep(&tasks, time - 50, time);
		assert_int_equal(tasks_at(&cache, SHELL, time - 10)->last_child,
				 time > 100 ? pid - 10 : 0);
	}
	assert_in_range(tasks.versions, 1, 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_reader_that_is_behind_sees_the_past, start,
						finish),
		cmocka_unit_test_setup_teardown(a_cached_answer_ends_where_the_sideband_did, start,
						finish),
		cmocka_unit_test_setup_teardown(an_exit_before_any_mapping_is_a_detachment, start,
						finish),
		cmocka_unit_test_setup_teardown(a_detached_task_ends_without_a_record, start,
						finish),
		cmocka_unit_test_setup_teardown(mapping_the_same_pages_again_takes_no_room, start,
						finish),
		cmocka_unit_test_setup_teardown(a_command_may_have_started_during_a_loss, start,
						finish),
		cmocka_unit_test_setup_teardown(a_file_that_is_mapped_again_may_be_another, start,
						finish),
		cmocka_unit_test_setup_teardown(covered_mappings_are_shed_without_stacks_too, start,
						finish),
		cmocka_unit_test_setup_teardown(a_name_is_in_doubt_from_a_loss_to_the_next_rename,
						start, finish),
		cmocka_unit_test_setup_teardown(many_short_processes_take_bounded_room, start,
						finish),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
