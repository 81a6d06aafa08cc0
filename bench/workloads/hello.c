// SPDX-License-Identifier: MIT
/*
 * Workers fire one probe in a loop: first to warm the rings, then timed as a whole, then with
 * each probe timed singly. Events of the warm-up carry the mark 0, so a trace tells them apart.
 */
#include <err.h>
#include <stdio.h>
#include <sys/resource.h>

#include "bench/workloads/workers.h"
#include "bench/workloads/durations.h"
#include "bench/workloads/fire.h"
#include "bench/workloads/settings.h"
#include "core/cycles.h"

#define PACE_STRIDE 1000
#define DEADLINE_STRIDE 100000

static double workers = 1, processes, pinned, warm, rest, events, seconds, pace, singly, mark = 1;
static double share, counter, spin;
static u64 spin_cycles;

static const struct setting settings[] = {
	{ "workers", &workers, "how many fire" },
	{ "processes", &processes, "1 makes them processes, not threads" },
	{ "pinned", &pinned, "1 keeps each on a CPU" },
	{ "warm", &warm, "events that each fires first, untimed" },
	{ "rest", &rest, "seconds to pause before each timed step" },
	{ "events", &events, "events that each fires, timed as a whole" },
	{ "seconds", &seconds, "cuts those short after this long" },
	{ "pace", &pace, "at most one of those in this many nanoseconds" },
	{ "spin", &spin, "each probe and a busy wait after it take this many nanoseconds" },
	{ "singly", &singly, "events that each then fires, timed one by one" },
	{ "mark", &mark, "the field `qty` of timed events" },
	{ "share", &share, "1 adds a write to a cache line that other workers write" },
	{ "counter", &counter, "1 reads the cycle counter in place of the probe" },
	{},
};

static struct result {
	u64 fired, began, ended, faults;
	struct durations probe, timer;
} __aligned(WORKERS_SPACING) * results;

static u8 *shared_line;

static void sleep_until(u64 time)
{
	struct timespec end = { time / 1000000000, time % 1000000000 };

	if (wisp_monotonic() < time)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

static u64 page_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

/* Returns when the next interval begins. Unlike a pace, this does not catch up after a delay. */
static u64 spin_until(u64 due)
{
	u64 now;

	while ((now = wisp_cycles()) < due)
		;
	return now - due > spin_cycles ? now : due;
}

static u64 cycles_in(double ns)
{
	u64 began = wisp_monotonic(), first_cycle = wisp_cycles();

	sleep_until(began + 10000000);
	return ns * (wisp_cycles() - first_cycle) / (wisp_monotonic() - began);
}

static __noinline __aligned(64) void fire(u64 count, u32 qty, u32 worker)
{
	u8 *mine = &shared_line[worker % 64];

	if (counter) {
		for (u64 id = 0; id < count; id++)
			wisp_cycles();
	} else if (spin) {
		for (u64 id = 0, due = wisp_cycles(); id < count; id++) {
			FIRE(id, qty);
			due = spin_until(due + spin_cycles);
		}
	} else if (share) {
		for (u64 id = 0; id < count; id++) {
			FIRE(id, qty);
			WRITE_ONCE(*mine, READ_ONCE(*mine) + 1);
		}
	} else {
		for (u64 id = 0; id < count; id++)
			FIRE(id, qty);
	}
}

static void time_as_a_whole(struct result *result, u32 worker)
{
	u64 stride = pace ? PACE_STRIDE : seconds ? DEADLINE_STRIDE : events;
	u64 began = wisp_monotonic(), faults = page_faults(), now = began, done = 0;

	while (done < events && (!seconds || now < began + seconds * 1e9)) {
		u64 count = min(stride, (u64)events - done);

		fire(count, mark, worker);
		done += count;
		if (pace)
			sleep_until(began + done * pace);
		now = wisp_monotonic();
	}
	result->faults = page_faults() - faults;
	result->fired = done;
	result->began = began;
	result->ended = now;
}

/* The counter, read after all that comes before and before all that comes after. */
static __always_inline u64 cycles_in_order(void)
{
#ifdef __x86_64__
	const u64 cycles = (__builtin_ia32_lfence(), wisp_cycles());

	__builtin_ia32_lfence();
#else
	const u64 cycles = wisp_cycles();

	asm volatile("isb" : : : "memory");
#endif
	return cycles;
}

static __noinline void time_singly(struct result *result, u64 count, u32 qty)
{
	for (u64 id = 0; id < count; id++) {
		u64 first = cycles_in_order(), before = cycles_in_order(), after;

		FIRE(id, qty);
		after = cycles_in_order();
		durations_add(&result->timer, before - first);
		durations_add(&result->probe, after - before);
	}
}

static void rest_and_meet(void)
{
	sleep_until(wisp_monotonic() + rest * 1e9);
	workers_barrier();
}

static void work(u32 worker)
{
	fire(warm, 0, worker);
	rest_and_meet();
	time_as_a_whole(&results[worker], worker);
	if (singly) {
		rest_and_meet();
		time_singly(&results[worker], singly, mark);
	}
}

static void print(double cycle_ns)
{
	static struct result all = { .began = -1ULL };
	double busy = 0;

	for (const struct result *result = results; result < results + (u32)workers; result++) {
		all.fired += result->fired;
		all.faults += result->faults;
		all.began = min(all.began, result->began);
		all.ended = max(all.ended, result->ended);
		busy += result->ended - result->began;
		durations_merge(&all.probe, &result->probe);
		durations_merge(&all.timer, &result->timer);
	}
	printf("{\"fired\": %.0f, \"seconds\": %.9f, \"ns\": %f, \"faults\": %llu, ",
	       all.fired + singly * workers, (all.ended - all.began) / 1e9,
	       busy / max(all.fired, 1ULL), all.faults);
	printf("\"median\": %f, \"tail\": %f, \"timer_median\": %f, \"timer_tail\": %f}\n",
	       durations_quantile(&all.probe, 0.5) * cycle_ns,
	       durations_quantile(&all.probe, 0.999) * cycle_ns,
	       durations_quantile(&all.timer, 0.5) * cycle_ns,
	       durations_quantile(&all.timer, 0.999) * cycle_ns);
}

int main(int count, char **arguments)
{
	u64 began = wisp_monotonic(), first_cycle = wisp_cycles();

	settings_read(settings, arguments);
	if (workers < 1)
		errx(2, "there must be a worker");
	spin_cycles = spin ? cycles_in(spin) : 0;
	results = workers_memory(workers * sizeof(*results));
	shared_line = workers_memory(64);
	workers_run(&(struct worker_pool){ workers, processes, pinned, work });
	print((double)(wisp_monotonic() - began) / (wisp_cycles() - first_cycle));
	return 0;
}
