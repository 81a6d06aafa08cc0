// SPDX-License-Identifier: MIT
/* CPUs, the run queue, pressure, interrupts and the kernel's tables. */
#include <ctype.h>

#include "monitor/sampler/poll.h"

#define STEP_BACK_MAX 10 /* seconds */

static const struct scan_key stat_keys[] = {
	{ "intr", COUNTER_sched_interrupts },
	{ "ctxt", COUNTER_sched_switches },
	{ "processes", COUNTER_sched_forks },
	{ "procs_blocked", COUNTER_sched_blocked },
	{},
};

/*
 * iowait and idle can step back a little, which Prometheus would take for a start from zero. A long
 * step, as when a CPU goes offline, is let through, or the time would stand still for as long.
 */
static void hold_times(const struct counter_sampler *sampler, enum counter_group_id group,
		       struct counter_row *row)
{
	const void *earlier = counter_row_match(sampler->before, group, row->key);

	counter_for_each(counter, group) {
		double step;

		if (!earlier || counter->kind != KIND_CPU_TIME)
			continue;
		step = counter_value(earlier, counter) - counter_value(row, counter);
		if (step > 0 && step <= STEP_BACK_MAX)
			*counter_place(row, counter) = counter_value(earlier, counter);
	}
}

/* The columns of a "cpu" line, into the row of all CPUs or of one: both list the same times. */
static void scan_times(const struct counter_sampler *sampler, char *line,
		       enum counter_group_id group, void *row)
{
	static const enum counter_id columns[] = {
		COUNTER_cpu_user,   COUNTER_cpu_nice,  COUNTER_cpu_system,  COUNTER_cpu_idle,
		COUNTER_cpu_iowait, COUNTER_cpu_irq,   COUNTER_cpu_softirq, COUNTER_cpu_steal,
		COUNTER_cpu_guest,  COUNTER_cpu_guest, /* plain, then niced */
	};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		const struct counter *counter =
			counter_first_value(group) + (columns[i] - COUNTER_cpu_busy);

		counter_add(counter_place(row, counter), scan_number(&line) * sampler->tick);
	}
	hold_times(sampler, group, row);
}

static void scan_stat(struct counter_sampler *sampler, char *text)
{
	struct counter_sample *now = sampler->now;
	char *line;

	while ((line = scan_line(&text))) {
		const char *number =
			string_after(line, "cpu") ? scan_word(&line) + strlen("cpu") : NULL;

		if (!number)
			scan_keys(line, stat_keys, (struct scan_target){ now });
		else if (*number)
			scan_times(sampler, line, COUNTERS_core, row_add(now, core, number));
		else
			scan_times(sampler, line, COUNTERS_cpu, row_of(now, cpu));
	}
	row_of(now, cpu)->online = now->tables[COUNTERS_core].rows.count ?: NAN;
}

/* The eighth number of a CPU's line is the nanoseconds that tasks waited for it. */
static void poll_run_delays(struct counter_sampler *sampler)
{
	char *text = poll_read(sampler, "proc/schedstat"), *line;

	if (!text)
		counter_explain(sampler->now, COUNTER_core_wait, "it needs CONFIG_SCHEDSTATS");
	while ((line = scan_line(&text))) {
		const char *number = string_after(scan_word(&line), "cpu");

		if (!number || !row_find(sampler->now, core, number))
			continue;
		scan_skip(&line, 7);
		row_add(sampler->now, core, number)->wait = scan_number(&line) / SECOND;
	}
}

/* /proc/loadavg reads "0.20 0.18 0.12 RUNNABLE/TASKS LAST_PID". */
static void note_runnable(struct counter_sampler *sampler, char *loadavg)
{
	double runnable;

	scan_skip(&loadavg, 3);
	runnable = scan_number(&loadavg);
	if (isnan(runnable))
		return;
	sampler->run_queue.sum += fmax(runnable - 1, 0);
	sampler->run_queue.count++;
}

void poll_run_queue(struct counter_sampler *sampler)
{
	note_runnable(sampler, poll_read_short(sampler, sampler->root, "proc/loadavg"));
}

static void poll_load(struct counter_sampler *sampler)
{
	struct sched_row *sched = row_of(sampler->now, sched);
	char *text = poll_read_for(sampler, "proc/loadavg", COUNTER_sched_runnable);

	note_runnable(sampler, text);
	sched->load1 = scan_number(&text);
	sched->load5 = scan_number(&text);
	sched->load15 = scan_number(&text);
	sched->runnable = sampler->run_queue.sum / sampler->run_queue.count;
	sched->runnable_per_cpu = sched->runnable / row_of(sampler->now, cpu)->online;
	memset(&sampler->run_queue, 0, sizeof(sampler->run_queue));
}

void poll_cpus(struct counter_sampler *sampler)
{
	scan_stat(sampler, poll_read_for(sampler, "proc/stat", COUNTER_cpu_busy));
	poll_load(sampler);
	if (sampler->options.groups & COUNTERS_BIT(core))
		poll_run_delays(sampler);
}

double pressure_total(const char *text, const char *line)
{
	const char *start = text ? strstr(text, line) : NULL;
	const char *total = start ? strstr(start, "total=") : NULL;

	return scan_after(total, "total=") / 1e6;
}

void poll_pressure(struct counter_sampler *sampler)
{
	struct pressure_row *pressure = row_of(sampler->now, pressure);
	char *text = poll_read_short(sampler, sampler->root, "proc/pressure/cpu");

	if (!text)
		counter_explain(sampler->now, COUNTER_pressure_cpu_some,
				"cannot read /proc/pressure (it needs CONFIG_PSI and psi=1): %m");
	pressure->cpu_some = pressure_total(text, "some");
	text = poll_read_short(sampler, sampler->root, "proc/pressure/memory");
	pressure->memory_some = pressure_total(text, "some");
	pressure->memory_full = pressure_total(text, "full");
	text = poll_read_short(sampler, sampler->root, "proc/pressure/io");
	pressure->io_some = pressure_total(text, "some");
	pressure->io_full = pressure_total(text, "full");
}

static char *squeeze_blanks(char *text)
{
	char *start = text + strspn(text, " "), *to = start;

	for (const char *from = start; *from; from++)
		if (*from != ' ' || (from[1] && from[1] != ' '))
			*to++ = *from;
	*to = '\0';
	return start;
}

/* A heading names the CPUs. Each line has a name, up to a number for each CPU, then words. */
static void scan_interrupts(struct counter_sample *now, char *text, const char *description)
{
	char *line = scan_line(&text);
	int cpus = 0;

	while (*scan_word(&line))
		cpus++;
	while ((line = scan_line(&text))) {
		char *name = strsep(&line, ":");
		double served = 0;

		if (!line)
			continue;
		for (int i = 0; i < cpus && isdigit((u8)line[strspn(line, " ")]); i++)
			served += scan_number(&line);
		name = scan_word(&name);
		if (string_is(name, "MCE"))
			row_of(now, cpu)->machine_checks = served;
		row_add(now, interrupt, name, description ?: squeeze_blanks(line))->served = served;
	}
}

void poll_interrupts(struct counter_sampler *sampler)
{
	struct counter_sample *now = sampler->now;

	scan_interrupts(now, poll_read_for(sampler, "proc/interrupts", COUNTER_interrupt_irq),
			NULL);
	scan_interrupts(now, poll_read(sampler, "proc/softirqs"), "softirq");
	if (isnan(row_of(now, cpu)->machine_checks))
		counter_explain(now, COUNTER_cpu_machine_checks,
				"/proc/interrupts has no MCE line");
}

void poll_limits(struct counter_sampler *sampler)
{
	struct limits_row *limits = row_of(sampler->now, limits);
	char *text = poll_read_for(sampler, "proc/sys/fs/file-nr", COUNTER_limits_files);

	limits->files = scan_number(&text);
	limits->files -= scan_number(&text);
	limits->files_limit = scan_number(&text);
	text = poll_read_for(sampler, "proc/loadavg", COUNTER_limits_tasks);
	limits->tasks = scan_after(text ? strchr(text, '/') : NULL, "/");
	limits->tasks_limit = fmin(poll_number(sampler, "proc/sys/kernel/pid_max"),
				   poll_number(sampler, "proc/sys/kernel/threads-max"));
	limits->flows = poll_number(sampler, "proc/sys/net/netfilter/nf_conntrack_count");
	limits->flows_limit = poll_number(sampler, "proc/sys/net/netfilter/nf_conntrack_max");
}
