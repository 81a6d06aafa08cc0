// SPDX-License-Identifier: MIT
/*
 * Processes and their threads. Most processes sleep, and one system call for a process's CPU clock
 * shows that, so only those that ran cost a visit to /proc. Any of them may end at any moment.
 */
#include <ctype.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/proc/stat.h"
#include "monitor/sampler/delays.h"
#include "monitor/sampler/poll.h"

#define GENERATIONS_MAX 32
#define BUSY_SHARE 0.25 /* of one CPU; from here on a process's threads are listed */

struct process_walk {
	struct counter_sampler *sampler;
	int proc;
	bool accounting; /* of delays */
};

static const struct scan_key io_keys[] = {
	{ "read_bytes:", COUNTER_process_read },
	{ "write_bytes:", COUNTER_process_written },
	{},
};

static bool read_task(struct counter_sampler *sampler, int folder, struct proc_stat *task)
{
	return proc_stat_parse(poll_read_short(sampler, folder, "stat"), task);
}

static void identify(const struct counter_sampler *sampler, const struct proc_stat *task,
		     struct counter_row *row)
{
	double latest_start = (task->starttime + 1) * sampler->tick * SECOND;

	/* The first walk is much the slower, which over one short interval would skew the rates. */
	if (sampler->options.thorough)
		row->time = now_ns(CLOCK_BOOTTIME);
	row->identity = task->starttime;
	row->fresh = sampler->before && latest_start >= sampler->before->boot_time;
}

static double ticks_run(const struct counter_sampler *sampler, const struct proc_stat *task)
{
	return (task->utime + task->stime) * sampler->tick;
}

/* schedstat holds the nanoseconds run, then those waited. Both stay 0 where nobody counts. */
static double read_cpu_wait(struct counter_sampler *sampler, int folder)
{
	char *text = poll_read_short(sampler, folder, "schedstat");

	return scan_number(&text) > 0 ? scan_number(&text) / SECOND : NAN;
}

/* Gives the time that they waited for a CPU. */
static double read_threads(struct counter_sampler *sampler, int process, const char *pid)
{
	autoclosedir DIR *threads = folder_open(process, "task");
	double waited = NAN;
	const char *tid;

	while ((tid = folder_next(threads))) {
		autoclose int folder = openat(dirfd(threads), tid, O_PATH | O_CLOEXEC);
		struct thread_row *thread;
		struct proc_stat task;

		if (!read_task(sampler, folder, &task))
			continue;
		thread = row_add(sampler->now, thread, tid, pid, task.name);
		identify(sampler, &task, &thread->row);
		thread->cpu = ticks_run(sampler, &task);
		thread->cpu_wait = read_cpu_wait(sampler, folder);
		counter_add(&waited, thread->cpu_wait);
	}
	return waited;
}

static double count_descriptors(const struct counter_sampler *sampler, int process)
{
	struct stat status;
	long count;

	/* From Linux 6.2 the folder's size is the count, and anyone may ask. */
	if (sampler->live && !fstatat(process, "fd", &status, 0) && status.st_size)
		return status.st_size;
	count = folder_count(process, "fd");
	return count < 0 ? NAN : count;
}

static double descriptor_limit(struct counter_sampler *sampler, int process, int pid)
{
	struct rlimit limit;

	if (sampler->own_pids && !prlimit(pid, RLIMIT_NOFILE, NULL, &limit))
		return limit.rlim_cur;
	return scan_after(poll_read_short(sampler, process, "limits"), "Max open files");
}

static void read_files(struct counter_sampler *sampler, int folder, struct process_row *process)
{
	static const char denied[] = "denied for some processes";
	char *io = poll_read_short(sampler, folder, "io");

	if (!io && errno == EACCES) {
		counter_explain(sampler->now, COUNTER_process_read, denied);
		counter_explain(sampler->now, COUNTER_process_written, denied);
	}
	scan_keys(io, io_keys, (struct scan_target){ .row = process });
	process->files = count_descriptors(sampler, folder);
	if (isnan(process->files) && errno == EACCES)
		counter_explain(sampler->now, COUNTER_process_files, denied);
	process->files_limit = descriptor_limit(sampler, folder, atoi(process->pid));
}

static bool wants_threads(const struct counter_sampler *sampler, const struct process_row *process)
{
	const struct process_row *earlier = row_find(sampler->before, process, process->pid);

	if (process->threads < 2 || !(sampler->options.groups & COUNTERS_BIT(thread)))
		return false;
	return sampler->options.thorough ||
	       (earlier &&
		(process->cpu - earlier->cpu) * SECOND >=
			BUSY_SHARE * (sampler->now->boot_time - sampler->before->boot_time));
}

static void read_waits(const struct process_walk *walk, int folder, const struct proc_stat *task,
		       struct process_row *process)
{
	struct counter_sampler *sampler = walk->sampler;

	if (wants_threads(sampler, process))
		process->cpu_wait = read_threads(sampler, folder, process->pid);
	if (sampler->delays &&
	    delay_link_read(sampler->delays, atoi(process->pid), walk->accounting, process))
		return;
	/* The process's own files speak only for its first thread. */
	if (process->threads != 1)
		return;
	process->cpu_wait = read_cpu_wait(sampler, folder);
	if (walk->accounting)
		process->io_wait = task->delayacct_blkio_ticks * sampler->tick;
}

static void read_process(const struct process_walk *walk, const char *pid, double cpu)
{
	autoclose int folder = openat(walk->proc, pid, O_PATH | O_CLOEXEC);
	struct counter_sampler *sampler = walk->sampler;
	struct process_row *process;
	struct proc_stat task;

	if (!read_task(sampler, folder, &task))
		return;
	process = row_add(sampler->now, process, pid, task.name);
	identify(sampler, &task, &process->row);
	process->cpu = isnan(cpu) ? ticks_run(sampler, &task) : cpu;
	process->user = task.utime * sampler->tick;
	process->system = task.stime * sampler->tick;
	process->children = (task.cutime + task.cstime) * sampler->tick;
	process->resident = task.rss * sampler->page;
	process->mapped = task.vsize;
	process->minor_faults = task.minflt;
	process->major_faults = task.majflt;
	process->threads = task.num_threads;
	process->parent = task.ppid;
	process->blocked = task.state == 'D';
	read_waits(walk, folder, &task, process);
	if (task.kernel_thread)
		process->read = process->written = process->files = 0;
	else
		read_files(sampler, folder, process);
}

/* clock_getcpuclockid() would spend a system call on checking the pid. */
static double cpu_clock(int pid)
{
	const unsigned int scheduler_time = 2;
	struct timespec time;

	if (clock_gettime(~(unsigned int)pid << 3 | scheduler_time, &time))
		return NAN;
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void visit_process(const struct process_walk *walk, const char *pid)
{
	struct counter_sampler *sampler = walk->sampler;
	const struct process_row *earlier = row_find(sampler->before, process, pid);
	double cpu = sampler->own_pids ? cpu_clock(atoi(pid)) : NAN;

	if (earlier && earlier->cpu == cpu && poll_may_copy(sampler, earlier->row.key))
		counter_row_copy(sampler->now, COUNTERS_process, earlier);
	else
		read_process(walk, pid, cpu);
}

static const struct process_row *survivor(const struct counter_sampler *sampler,
					  const struct process_row *earlier)
{
	const struct counter_row *row =
		counter_row_match(sampler->now, COUNTERS_process, earlier->row.key);

	return row && row->identity == earlier->row.identity ? (const struct process_row *)row :
							       NULL;
}

static void discount(double *before, double now, double inherited)
{
	if (inherited > 0 && now > *before)
		*before = fmin(*before + inherited, now);
}

/*
 * A parent inherits the totals of a child that it reaps. What the child had done by the last
 * reading belongs to earlier intervals, or a shell would be blamed for an hour's job at its end.
 */
static void discount_inheritance(struct counter_sampler *sampler, const struct process_row *ended)
{
	const struct process_row *earlier = ended, *heir = NULL;
	struct process_row *before;
	char pid[32];

	for (int generation = 0; !heir && generation < GENERATIONS_MAX; generation++) {
		snprintf(pid, sizeof(pid), "%.0f", earlier->parent);
		earlier = row_find(sampler->before, process, pid);
		if (!earlier)
			return;
		heir = survivor(sampler, earlier);
	}
	if (!heir)
		return;
	before = row_add(sampler->before, process, heir->pid);
	discount(&before->children, heir->children, ended->user + ended->system + ended->children);
	discount(&before->read, heir->read, ended->read);
	discount(&before->written, heir->written, ended->written);
}

static void discount_inheritances(struct counter_sampler *sampler)
{
	row_for_each(earlier, sampler->before, process)
		if (!survivor(sampler, earlier))
			discount_inheritance(sampler, earlier);
}

static void explain_waits(const struct process_walk *walk)
{
	static const enum counter_id waits[] = {
		COUNTER_process_io_wait, COUNTER_process_memory_wait, COUNTER_process_cpu_wait,
		COUNTER_process_sleeps,	 COUNTER_process_preemptions,
	};
	struct counter_sampler *sampler = walk->sampler;
	const char *problem = sampler->delays ? delay_link_problem(sampler->delays) :
						"taskstats cannot see this /proc's processes";

	for (int i = 0; !walk->accounting && i < 2; i++)
		counter_explain(sampler->now, waits[i], "it needs sysctl kernel.task_delayacct=1");
	for (size_t i = 0; problem && i < ARRAY_SIZE(waits); i++)
		counter_explain(sampler->now, waits[i], "%s", problem);
}

void poll_processes(struct counter_sampler *sampler)
{
	/* Before Linux 5.14 there was no switch, and accounting was on. */
	struct process_walk walk = {
		.sampler = sampler,
		.accounting = poll_number(sampler, "proc/sys/kernel/task_delayacct") != 0,
	};
	autoclosedir DIR *proc = folder_open(sampler->root, "proc");
	const char *name;

	if (!proc) {
		counter_explain(sampler->now, COUNTER_process_pid, "cannot list /proc: %m");
		return;
	}
	if (sampler->own_pids && !sampler->delays)
		sampler->delays = delay_link_open();
	explain_waits(&walk);
	walk.proc = dirfd(proc);
	while ((name = folder_next(proc)))
		if (isdigit((u8)*name))
			visit_process(&walk, name);
	if (sampler->before)
		discount_inheritances(sampler);
	if (sampler->live && !row_find(sampler->now, process, "1"))
		counter_explain(sampler->now, COUNTER_process_pid,
				"/proc hides other users' processes");
}
