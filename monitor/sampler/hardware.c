// SPDX-License-Identifier: MIT
#include "monitor/sampler/hardware.h"

#include <sys/resource.h>

#include "common/tracefs/perf.h"
#include "monitor/sampler/poll.h"

struct perf_reading {
	u64 count;
	u64 enabled;
	u64 running;
};

struct open_event {
	int fd;
	enum counter_id counter;
	struct perf_reading last;
	double total;
};

struct hardware_counters {
	VECTOR(struct open_event) events;
	int error;
};

static const struct hardware_event generic_events[] = {
	{ COUNTER_hardware_cycles, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ COUNTER_hardware_instructions, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ COUNTER_hardware_cache_references, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ COUNTER_hardware_cache_misses, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{},
};

static void open_everywhere(struct hardware_counters *hardware, const struct hardware_event *event,
			    int cpus)
{
	struct perf_event_attr attributes = {
		.type = event->type,
		.config = event->config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	};

	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = perf_open(&attributes, -1, cpu, counter_catalog[event->counter].name);

		if (fd >= 0)
			*vector_add(&hardware->events) = (struct open_event){ fd, event->counter };
		else
			hardware->error = hardware->error ?: -fd;
	}
}

struct hardware_counters *hardware_counters_open(const struct hardware_event *events)
{
	struct hardware_counters *hardware = zalloc(sizeof(*hardware));
	int cpus = sysconf(_SC_NPROCESSORS_CONF);
	struct rlimit limit = {};

	/* With many CPUs they would use up the descriptors that the other counters need. */
	getrlimit(RLIMIT_NOFILE, &limit);
	if (cpus * ARRAY_SIZE(generic_events) > limit.rlim_cur / 2)
		hardware->error = EMFILE;
	else
		for (; events->counter; events++)
			open_everywhere(hardware, events, cpus);
	return hardware;
}

/* The kernel multiplexes events when registers run short, so each count is scaled up. */
void hardware_counters_read(struct hardware_counters *hardware, struct hardware_row *row)
{
	vector_for_each(event, &hardware->events) {
		struct perf_reading now, last = event->last;

		if (read(event->fd, &now, sizeof(now)) == sizeof(now) &&
		    now.running > last.running) {
			event->total += (double)(now.count - last.count) *
					(now.enabled - last.enabled) / (now.running - last.running);
			event->last = now;
		}
		if (event->last.running)
			counter_add(counter_place(row, &counter_catalog[event->counter]),
				    event->total);
	}
}

void hardware_counters_close(struct hardware_counters *hardware)
{
	if (!hardware)
		return;
	vector_for_each(event, &hardware->events)
		close(event->fd);
	free(hardware->events.items);
	free(hardware);
}

static const char *explain(int error)
{
	if (error == EACCES || error == EPERM)
		return "it needs CAP_PERFMON";
	if (error == EMFILE)
		return "it needs a higher ulimit -n";
	return "this machine offers no such counters";
}

void poll_hardware(struct counter_sampler *sampler)
{
	if (sampler->live && !sampler->hardware)
		sampler->hardware = hardware_counters_open(generic_events);
	if (sampler->hardware)
		hardware_counters_read(sampler->hardware, row_of(sampler->now, hardware));
	if (!sampler->hardware || sampler->hardware->error)
		counter_explain(sampler->now, COUNTER_hardware_ipc, "%s",
				explain(sampler->hardware ? sampler->hardware->error : ENODEV));
}
