// SPDX-License-Identifier: MIT
#include "monitor/sampler/sampler.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "common/base/error.h"
#include "monitor/sampler/delays.h"
#include "monitor/sampler/figures.h"
#include "monitor/sampler/hardware.h"
#include "monitor/sampler/poll.h"

#define FILE_SIZE_MAX (64 * MIB)
#define SHORT_FILE_SIZE 8192
/* Out of step with ticks and with the periods of CPU quotas. */
#define RUN_QUEUE_INTERVAL (37 * MILLISECOND)

/* The cheap and host-wide come first, so that they lie closest to the reading's time. */
static const struct {
	void (*poll)(struct counter_sampler *sampler);
	u32 groups;
} pollers[] = {
	{ poll_cpus,
	  COUNTERS_BIT(cpu) | COUNTERS_BIT(core) | COUNTERS_BIT(sched) | COUNTERS_BIT(cgroup) },
	{ poll_pressure, COUNTERS_BIT(pressure) },
	{ poll_memory, COUNTERS_BIT(memory) | COUNTERS_BIT(swap) | COUNTERS_BIT(paging) },
	{ poll_disks, COUNTERS_BIT(disk) },
	{ poll_interfaces, COUNTERS_BIT(network) },
	{ poll_protocols, COUNTERS_BIT(tcp) | COUNTERS_BIT(packets) | COUNTERS_BIT(socket) },
	{ poll_interrupts, COUNTERS_BIT(interrupt) | COUNTERS_BIT(cpu) },
	{ poll_hardware, COUNTERS_BIT(hardware) },
	{ poll_limits, COUNTERS_BIT(limits) },
	{ poll_processes, COUNTERS_BIT(process) | COUNTERS_BIT(thread) },
	{ poll_cgroups, COUNTERS_BIT(cgroup) },
	{ poll_filesystems, COUNTERS_BIT(filesystem) },
	{ poll_sockets, COUNTERS_BIT(socket) },
	{ poll_log, COUNTERS_BIT(kernel) | COUNTERS_BIT(log) },
};

char *poll_read(struct counter_sampler *sampler, const char *path)
{
	int error = file_read(sampler->root, path, FILE_SIZE_MAX, &sampler->buffer);

	errno = -error;
	return error ? NULL : sampler->buffer.bytes;
}

char *poll_read_short(struct counter_sampler *sampler, int at, const char *path)
{
	autoclose int fd = openat(at, path, O_RDONLY | O_CLOEXEC);
	ssize_t size;
	char *text;

	sampler->buffer.length = 0;
	text = text_reserve(&sampler->buffer, SHORT_FILE_SIZE);
	size = fd < 0 ? -1 : read(fd, text, SHORT_FILE_SIZE);
	if (size < 0)
		return NULL;
	text[size] = '\0';
	return text;
}

double poll_number(struct counter_sampler *sampler, const char *format, ...)
{
	char path[PATH_MAX], *text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	text = poll_read_short(sampler, sampler->root, path);
	return scan_number(&text);
}

char *poll_read_for(struct counter_sampler *sampler, const char *path, enum counter_id counter)
{
	char *text = poll_read(sampler, path);

	if (!text)
		counter_explain(sampler->now, counter, "cannot read /%s: %m", path);
	return text;
}

void poll_keys(struct counter_sampler *sampler, const char *path, const struct scan_key *keys,
	       void (*scan)(char *text, const struct scan_key *keys, struct scan_target target))
{
	struct scan_target target = { .sample = sampler->now };
	char *text = poll_read(sampler, path);
	int cause = errno;

	scan(text, keys, target);
	for (; keys->key; keys++) {
		if (!isnan(*scan_place(target, keys->counter)))
			continue;
		if (text)
			counter_explain(sampler->now, keys->counter, "/%s has no %s", path,
					keys->key);
		else
			counter_explain(sampler->now, keys->counter, "cannot read /%s: %s", path,
					strerror(cause));
	}
}

static void take_reading(struct counter_sampler *sampler)
{
	u64 start = now_ns(CLOCK_THREAD_CPUTIME_ID);
	struct counter_sample *now = counter_sample_new();

	sampler->before = sampler->now;
	sampler->now = now;
	now->boot_time = now_ns(CLOCK_BOOTTIME);
	now->wall_time = now_ns(CLOCK_REALTIME);
	for (size_t i = 0; i < ARRAY_SIZE(pollers); i++)
		if (pollers[i].groups & sampler->options.groups)
			pollers[i].poll(sampler);
	sampler->round++;
	sampler->cost += (double)(now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / SECOND;
	row_of(now, sample)->cost = sampler->cost;
	row_of(now, sample)->uptime = (double)now->boot_time / SECOND;
}

static void recognise_root(struct counter_sampler *sampler)
{
	autoclose int proc = openat(sampler->root, "proc", O_PATH | O_CLOEXEC);
	struct statfs status;
	char self[16] = {};

	sampler->live = !fstatfs(proc, &status) && status.f_type == PROC_SUPER_MAGIC;
	sampler->own_pids = sampler->live && readlinkat(proc, "self", self, sizeof(self) - 1) > 0 &&
			    atoi(self) == getpid();
}

int counter_sampler_open(const struct counter_options *options, struct counter_sampler **opened)
{
	const char *folder = options->root ?: "/";
	autoclose int root = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct counter_sampler *sampler;

	if (root < 0)
		return fail_errno("cannot open '%s' as the root of a machine", folder);
	if (options->root && faccessat(root, "proc", X_OK, 0))
		return fail(-ENOENT, "'%s' has no proc/; name the folder that holds proc/ and sys/",
			    folder);
	sampler = zalloc(sizeof(*sampler));
	sampler->options = *options;
	sampler->root = steal_fd(root);
	sampler->tick = 1.0 / sysconf(_SC_CLK_TCK);
	sampler->page = sysconf(_SC_PAGESIZE);
	recognise_root(sampler);
	mount_list_open(&sampler->mounts, sampler->root);
	take_reading(sampler);
	*opened = sampler;
	return 0;
}

void counter_sampler_close(struct counter_sampler *sampler)
{
	if (!sampler)
		return;
	delay_link_close(sampler->delays);
	hardware_counters_close(sampler->hardware);
	poll_log_close(sampler->log);
	mount_list_close(&sampler->mounts);
	counter_sample_free(sampler->now);
	text_free(&sampler->buffer);
	close(sampler->root);
	free(sampler);
}

struct counter_sample *counter_sampler_next(struct counter_sampler *sampler)
{
	autosample struct counter_sample *before = sampler->now;

	take_reading(sampler);
	sampler->before = NULL;
	return counter_figures(before, sampler->now, sampler->options.thorough);
}

struct counter_sample *counter_sampler_measure(struct counter_sampler *sampler, u64 duration)
{
	u64 end = sampler->now->boot_time + duration, now;

	while ((now = now_ns(CLOCK_BOOTTIME)) < end) {
		struct timespec pause = timespec_of(min(end - now, RUN_QUEUE_INTERVAL));

		nanosleep(&pause, NULL);
		poll_run_queue(sampler);
	}
	return counter_sampler_next(sampler);
}

const struct counter_sample *counter_sampler_reading(const struct counter_sampler *sampler)
{
	return sampler->now;
}

int counter_sampler_root(const struct counter_sampler *sampler)
{
	return sampler->root;
}

int counter_interval_parse(const char *text, u64 *nanoseconds)
{
	int error = parse_duration(text, SECOND, nanoseconds);

	if (!error && (*nanoseconds < COUNTER_INTERVAL_MIN || *nanoseconds > COUNTER_INTERVAL_MAX))
		return fail(-ERANGE, "'%s' is out of range for sampling counters; use 100ms to 1d",
			    text);
	return error;
}
