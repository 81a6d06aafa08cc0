// SPDX-License-Identifier: MIT
/*
 * What a probe costs a process that has only just started. It times its very first probe. Then
 * each worker fires its events, timed as a whole or, with `batch`, in small batches of CPU time.
 */
#include <err.h>
#include <stdio.h>

#include "bench/workloads/durations.h"
#include "bench/workloads/fire.h"
#include "bench/workloads/settings.h"
#include "bench/workloads/workers.h"
#include "core/cycles.h"

static double workers = 1, warm, events, batch;

static const struct setting settings[] = {
	{ "workers", &workers, "how many fire, each on a CPU of its own if there are several" },
	{ "warm", &warm, "events that each fires first, untimed and followed by a rest" },
	{ "events", &events, "events that each fires" },
	{ "batch", &batch, "how many of them are timed together, in the thread's CPU time" },
	{},
};

static struct result {
	u64 ns;
	struct durations batches;
} __aligned(WORKERS_SPACING) * results;

static u64 first_probe_ns;

static u64 cpu_time(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000000000ULL + used.tv_nsec;
}

static __noinline __aligned(64) void fire(u64 count)
{
	for (u64 id = 0; id < count; id++)
		FIRE(id, 1);
}

static void time_batches(struct durations *batches)
{
	for (u64 done = 0, before = cpu_time(), after; done < events; done += batch) {
		fire(batch);
		after = cpu_time();
		durations_add(batches, after - before);
		before = after;
	}
}

/* The first worker's whole time includes the first probe. */
static void work(u32 worker)
{
	u64 began;

	if (warm) {
		fire(warm);
		nanosleep(&(struct timespec){ .tv_nsec = 100000000 }, NULL);
	}
	workers_barrier();
	began = wisp_monotonic();
	fire(1);
	if (!worker)
		first_probe_ns = wisp_monotonic() - began;
	if (batch)
		time_batches(&results[worker].batches);
	else
		fire(events);
	results[worker].ns = wisp_monotonic() - began;
}

int main(int count, char **arguments)
{
	static struct result all;

	settings_read(settings, arguments);
	if (workers < 1)
		errx(2, "there must be a worker");
	results = workers_memory(workers * sizeof(*results));
	workers_run(&(struct worker_pool){ workers, false, workers > 1, work });
	for (const struct result *result = results; result < results + (u32)workers; result++) {
		all.ns += result->ns;
		durations_merge(&all.batches, &result->batches);
	}
	printf("{\"fired\": %.0f, \"ns\": %f, \"first_us\": %f, \"slow_us\": %f, \"slowest_us\": "
	       "%f}\n",
	       workers * (warm + 1 + events), all.ns / (workers * (1 + events)),
	       first_probe_ns / 1e3, durations_quantile(&all.batches, 0.999) / 1e3,
	       durations_quantile(&all.batches, 1) / 1e3);
	return 0;
}
