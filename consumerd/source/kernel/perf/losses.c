// SPDX-License-Identifier: MIT
#include "common/base/units.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/perf/link.h"

/* Throttling ends at the next tick, but the record of that can be lost. */
#define THROTTLED_MAX SECOND

static void mark_gap_in(struct perf_link *link, struct buffer *buffer, u32 cpu, u64 begin, u64 end)
{
	drain_note_gap_between(buffer, cpu, perf_clock_convert(&link->clock, begin),
			       perf_clock_convert(&link->clock, end));
}

static void mark_gap(struct perf_link *link, u32 cpu, u64 begin, u64 end)
{
	mark_gap_in(link, link->link.buffer, cpu, begin, end);
}

/*
 * The gap is minor unless a thread turned up that should have been followed. That one may have been
 * seen to block, and then have run unseen. A tracker judges a thread at its first switch.
 */
static struct buffer *buffer_for_forks(const struct perf_link *link)
{
	return link->tasks.adopted ? link->link.buffer : link->minor_gaps;
}

static void explain(struct perf_link *link, const char *reason)
{
	session_note(link->link.buffer->channel->session, "%s; the trace marks the gap", reason);
}

static u64 first_undated(const struct ring_losses *losses)
{
	return max(losses->last_record, losses->dated_until);
}

/* Whether events of whole CPUs are kept or dropped by what is known of threads. */
static bool needs_forks(const struct perf_link *link)
{
	for (const struct tap *tap = link->taps; tap; tap = tap->next) {
		const struct wisp_recipe *recipe = tap->binding.recipe;

		if (link->tracker && recipe && recipe->subjects[0])
			return true;
		if (link->tasks.following && !tap->inherited && !(recipe && recipe->ownerless))
			return true;
	}
	return false;
}

/* A thread whose fork was hidden may run anywhere, until a scan finds it. */
static void lose_news(struct perf_link *link, u32 cpu, u64 begin, u64 end)
{
	struct open_gaps *open = &link->open_gaps;

	explain(link, "a full ring may have hidden forks or new names");
	if (!needs_forks(link)) {
		mark_gap_in(link, link->minor_gaps, cpu, begin, end);
		return;
	}
	open->forks_since = min(open->forks_since ?: begin, begin);
	open->forks_until = max(open->forks_until, end);
	link->tasks.missed_forks |= link->tasks.scanned_at < end;
}

static void lose(struct perf_link *link, u32 cpu, u64 samples, bool others, u64 end)
{
	u64 begin = min(first_undated(&link->cpus[cpu].losses), end);

	buffer_lose_between(link->link.buffer, cpu, samples,
			    perf_clock_convert(&link->clock, begin),
			    perf_clock_convert(&link->clock, end));
	if (others)
		lose_news(link, cpu, begin, end);
}

static void read_counts(struct perf_link *link, u32 cpu)
{
	struct ring_losses *losses = &link->cpus[cpu].losses;

	losses->undated_samples += spouts_take_lost(link, cpu);
	losses->undated_others += perf_take_lost(link->cpus[cpu].ring.fd, &losses->others_lost);
}

/* Moves as much as it can out of both, and returns how much. */
static u64 cancel(u64 *one, u64 *other)
{
	u64 common = min(*one, *other);

	*one -= common;
	*other -= common;
	return common;
}

void losses_take_overflow(struct perf_link *link, u32 cpu, u64 count, u64 time)
{
	struct ring_losses *losses = &link->cpus[cpu].losses;

	if (!link->counts_lost) {
		lose(link, cpu, count, true, time);
		return;
	}
	cancel(&count, &losses->dated_early);
	if (!count)
		return;
	if (losses->undated_samples + losses->undated_others < count)
		read_counts(link, cpu);
	lose(link, cpu, cancel(&count, &losses->undated_samples), losses->undated_others, time);
	cancel(&count, &losses->undated_others);
}

/* LOST comes only with the ring's next record, which may be long after it had room again. */
static void date_early(struct perf_link *link, u32 cpu)
{
	struct ring_losses *losses = &link->cpus[cpu].losses;
	u64 before = perf_clock_update(&link->clock);

	read_counts(link, cpu);
	lose(link, cpu, losses->undated_samples, losses->undated_others,
	     perf_clock_update(&link->clock));
	losses->dated_early += losses->undated_samples + losses->undated_others;
	losses->undated_samples = losses->undated_others = 0;
	losses->dated_until = before;
	link->cpus[cpu].ring.ends_full = false;
}

static void mark_throttled(struct perf_link *link, u32 cpu, u64 until)
{
	struct ring_losses *losses = &link->cpus[cpu].losses;

	if (losses->throttled && until >= losses->throttled_since)
		mark_gap(link, cpu, losses->throttled_since, until);
	losses->throttled_since = until;
	if (until > losses->last_throttle + THROTTLED_MAX)
		losses->throttled = 0;
}

void losses_take_throttle(struct perf_link *link, u32 cpu, bool throttled, u64 time)
{
	struct ring_losses *losses = &link->cpus[cpu].losses;

	mark_throttled(link, cpu, time);
	if (!throttled) {
		losses->throttled -= !!losses->throttled;
		return;
	}
	losses->throttled++;
	losses->last_throttle = time;
	explain(link, "the kernel held events back");
}

static void settle_cpu(struct perf_link *link, u32 cpu, bool final)
{
	const struct perf_ring *ring = &link->cpus[cpu].ring;

	if (link->counts_lost && (final || (ring->ends_full && ring->tail == ring->head))) {
		date_early(link, cpu);
	} else if (final && ring->ends_full) {
		mark_gap(link, cpu, first_undated(&link->cpus[cpu].losses),
			 perf_clock_update(&link->clock));
		explain(link, "the last kernel events may have found no room");
	}
}

void losses_settle(struct perf_link *link, bool final)
{
	struct open_gaps *open = &link->open_gaps;
	u64 drained = link->clock.last.perf;

	for (u32 cpu = 0; cpu < link->cpu_count; cpu++) {
		mark_throttled(link, cpu, drained);
		if (link->cpus[cpu].ring.control)
			settle_cpu(link, cpu, final);
	}
	samples_find_missed_forks(link, false);
	if (open->forks_since && link->tasks.scanned_at >= open->forks_until) {
		mark_gap_in(link, buffer_for_forks(link), BUFFER_EVERY_CPU, open->forks_since,
			    link->tasks.scanned_at);
		open->forks_since = 0;
		link->tasks.adopted = false;
	}
}

static bool some_lack_events(const struct perf_link *link)
{
	for (const struct tap *tap = link->taps; tap; tap = tap->next)
		if (tap->partial)
			return true;
	return link->tasks.detached;
}

/* No minor gap: nothing shows which calls such a thread has made, or that it has left its last. */
void losses_review_threads(struct perf_link *link, u64 time)
{
	u64 *since = &link->open_gaps.threads_since;

	if (some_lack_events(link)) {
		*since = *since ?: time;
	} else if (*since) {
		mark_gap(link, BUFFER_EVERY_CPU, *since, time);
		*since = 0;
	}
}

static void mark_so_far(struct perf_link *link, struct buffer *buffer, u64 *since)
{
	if (!*since)
		return;
	mark_gap_in(link, buffer, BUFFER_EVERY_CPU, *since, link->clock.last.perf);
	*since = link->running ? link->clock.last.perf : 0;
}

void losses_mark_open_gaps(struct perf_link *link)
{
	if (link->open_gaps.forks_since)
		samples_find_missed_forks(link, true);
	mark_so_far(link, buffer_for_forks(link), &link->open_gaps.forks_since);
	mark_so_far(link, link->link.buffer, &link->open_gaps.threads_since);
}

void losses_start(struct perf_link *link)
{
	u64 now = perf_clock_update(&link->clock);

	for (u32 cpu = 0; cpu < link->cpu_count; cpu++)
		link->cpus[cpu].losses.dated_until = now;
	link->open_gaps = (struct open_gaps){};
	losses_review_threads(link, now);
}
