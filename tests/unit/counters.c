// SPDX-License-Identifier: MIT
#include "common/proc/cgroup.h"
#include "tests/unit/unit.h"

#include <linux/perf_event.h>
#include <unistd.h>

#include "common/base/file.h"
#include "monitor/sampler/figures.h"
#include "monitor/sampler/hardware.h"
#include "monitor/sampler/sampler.h"

static void a_wrapping_counter_grows_by_what_was_added(void **state)
{
	uint64_t seed = 1;

	for (int i = 0; i < 100000; i++) {
		u32 before = random_below(&seed, 1ULL << 32), added = random_below(&seed, 1 << 29);
		u32 after = before + added;

		assert_int_equal(counter_growth(KIND_EVENTS32, before, after), added);
		assert_int_equal(
			llround(1000 * counter_growth(KIND_TIME32, before * 1e-3, after * 1e-3)),
			added);
		assert_int_equal(!!isnan(counter_growth(KIND_EVENTS, before, after)),
				 after < before);
	}
}

static void every_row_is_found_by_its_label(void **state)
{
	autosample struct counter_sample *sample = counter_sample_new();
	char label[16];

	for (int i = 0; i < 20000; i++) {
		sprintf(label, "%d", i % 10000);
		counter_add(&row_add(sample, process, label, "name")->cpu, i % 10000);
	}
	assert_int_equal(sample->tables[COUNTERS_process].rows.count, 10000);
	row_for_each(process, sample, process) {
		assert_ptr_equal(row_find(sample, process, process->pid), process);
		assert_int_equal(process->cpu, 2 * atoi(process->pid));
	}
	assert_null(row_find(sample, process, "10000"));
}

static void membership_follows_whole_names_in_the_right_hierarchy(void **state)
{
	const char *hybrid = "3:cpuset:/x\n2:cpu,cpuacct:/a/b:c\n0::/unified\n";

	assert_true(cgroup_holds(hybrid, "cpu", "/"));
	assert_true(cgroup_holds(hybrid, "cpu", "/a"));
	assert_true(cgroup_holds(hybrid, "cpu", "/a/b:c"));
	assert_false(cgroup_holds(hybrid, "cpu", "/a/b"));
	assert_false(cgroup_holds(hybrid, "cpu", "/x"));
	assert_false(cgroup_holds(hybrid, "cpu", "/unified"));
	assert_true(cgroup_holds(hybrid, "memory", "/unified"));
	assert_false(cgroup_holds(NULL, "cpu", "/"));
}

/* Few test machines have hardware counters, so a software one takes their road. */
static void perf_events_are_summed_over_the_cpus(void **state)
{
	static const struct hardware_event events[] = {
		{ COUNTER_hardware_cycles, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
		{ COUNTER_hardware_instructions, PERF_TYPE_SOFTWARE, 9999 },
		{},
	};
	struct hardware_row row = { .cycles = NAN, .instructions = NAN };
	struct hardware_counters *hardware;

	if (getuid()) {
		print_message("only root may count events on every CPU\n");
		skip();
	}
	hardware = hardware_counters_open(events);
	for (int i = 0; i < 20; i++)
		usleep(1000);
	hardware_counters_read(hardware, &row);
	hardware_counters_close(hardware);
	assert_true(row.cycles >= 20);
	assert_true(isnan(row.instructions));
}

static void write_damaged(int root, const char *name, uint64_t *seed)
{
	static const char noise[] = " \n\t:()-0x9,./\\\xff";
	autofree char *real = string_printf("/proc/%s", name),
		      *folder = string_printf("proc/%s", name);
	autotext struct text content = {};
	autoclose int fd = -1;

	*strrchr(folder, '/') = '\0';
	assert_int_equal(folder_make(root, folder, 0700), 0);
	file_read(AT_FDCWD, real, MIB, &content);
	for (int i = random_below(seed, 20); content.length && i--;)
		content.bytes[random_below(seed, content.length)] =
			noise[random_below(seed, sizeof(noise))];
	if (!random_below(seed, 3))
		content.length = random_below(seed, content.length + 1);
	fd = openat(root, real + 1, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	assert_int_equal(write_all(fd, content.bytes, content.length), 0);
}

static void assert_no_negative_rate(const struct counter_sample *figures)
{
	for (const struct counter *counter = counter_catalog + 1;
	     counter < counter_catalog + COUNTER_COUNT; counter++) {
		autofree const void **rows = counter_rows(figures, counter->group);

		for (size_t i = 0; counter_is_total(counter) && rows[i]; i++)
			assert_false(counter_value(rows[i], counter) < 0);
	}
}

static void damaged_files_never_give_a_negative_rate(void **state)
{
	static const char *const names[] = {
		"stat",		"loadavg",	    "meminfo",	   "vmstat",	  "diskstats",
		"interrupts",	"softirqs",	    "net/dev",	   "net/snmp",	  "net/netstat",
		"net/sockstat", "net/softnet_stat", "pressure/io", "self/cgroup", "self/mountinfo",
		"1/stat",	"1/limits",	    "1/schedstat",
	};
	char folder[] = "/tmp/wisp-test-XXXXXX";
	autoclose int root = open(mkdtemp(folder), O_PATH);
	struct counter_options options = { folder, COUNTERS_ALL, .thorough = true };
	autosampler struct counter_sampler *sampler = NULL;
	uint64_t seed = 2;

	assert_int_equal(folder_make(root, "proc", 0700), 0);
	assert_int_equal(counter_sampler_open(&options, &sampler), 0);
	for (int round = 0; round < 1000; round++) {
		autosample struct counter_sample *figures = NULL;

		write_damaged(root, names[round % ARRAY_SIZE(names)], &seed);
		figures = counter_sampler_next(sampler);
		assert_no_negative_rate(figures);
	}
	folder_remove(AT_FDCWD, folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wrapping_counter_grows_by_what_was_added),
		cmocka_unit_test(every_row_is_found_by_its_label),
		cmocka_unit_test(membership_follows_whole_names_in_the_right_hierarchy),
		cmocka_unit_test(perf_events_are_summed_over_the_cpus),
		cmocka_unit_test(damaged_files_never_give_a_negative_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
