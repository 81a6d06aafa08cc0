// SPDX-License-Identifier: MIT
/*
 * What perf failed to give an evlist, and when. An interval may be longer than the truth, but never
 * shorter. Times here are perf's.
 *
 * PERF_RECORD_LOST says when a ring was full, but its count includes auxiliary records. Each
 * event's own count tells those apart, but includes all up to the moment when it is read:
 *
 *   ring      ... record |  full  | LOST(5) record ... record |  full  | LOST(3) ...
 *   counts                                        read here: 6 samples and 2 others
 *
 * So what is read waits, unplaced in time, and each LOST takes as many as it counts.
 */
#include "common/base/units.h"
#include "consumerd/capture/target.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/session.h"

#define TICK_MAX (10 * MILLISECOND)

static u64 session_time(const struct evlist *evlist, u64 time)
{
	return perf_reader_session_time(&evlist->target->reader, time);
}

void evlist_mark_gap(const struct evlist *evlist, u32 cpu, u64 begin, u64 end)
{
	if (evlist->buffer)
		drain_note_gap_between(evlist->buffer, cpu, session_time(evlist, begin),
				       session_time(evlist, end));
}

/* They are later than the last record that found room. */
static void lose(struct evlist_cpu *cpu, u64 samples, u64 end)
{
	struct evlist *evlist = cpu->evlist;
	u64 begin = min(cpu->last_record, end);

	if (evlist->buffer)
		buffer_lose_between(evlist->buffer, cpu->number, samples,
				    session_time(evlist, begin), session_time(evlist, end));
	if (evlist->overflowed)
		evlist->overflowed(evlist, begin, end);
}

void evlist_read_lost(struct evlist_cpu *cpu, struct perf_fd *fd)
{
	u64 *unplaced = fd->evsel->auxiliary ? &cpu->unplaced_others : &cpu->unplaced_samples;

	if (cpu->evlist->counts_lost)
		*unplaced += perf_take_lost(fd->fd, &fd->lost);
}

/* Subtracts the smaller from both, and returns it. */
static u64 subtract_common(u64 *one, u64 *other)
{
	u64 common = min(*one, *other);

	*one -= common;
	*other -= common;
	return common;
}

static void take_overflow(struct evlist_cpu *cpu, u64 count, u64 time)
{
	cpu->interruptions++;
	if (!cpu->evlist->counts_lost) {
		lose(cpu, cpu->evlist->has_samples ? count : 0, time);
		return;
	}
	subtract_common(&count, &cpu->reported_early);
	if (!count)
		return;
	if (cpu->unplaced_samples + cpu->unplaced_others < count)
		vector_for_each(fd, &cpu->fds)
			evlist_read_lost(cpu, fd);
	lose(cpu, subtract_common(&count, &cpu->unplaced_samples), time);
	subtract_common(&count, &cpu->unplaced_others);
}

/* Throttling ends at the next tick. The record of that may be lost, or the tick late. */
static void take_throttle(struct evlist_cpu *cpu, bool throttled, u64 time)
{
	if (throttled) {
		evlist_mark_gap(cpu->evlist, cpu->number, time, time + TICK_MAX);
		session_note(cpu->evlist->target->session,
			     "the kernel held samples back, and the trace marks the gaps; sample "
			     "less often, or raise kernel.perf_event_max_sample_rate");
	} else if (time - cpu->throttled_at < SECOND) {
		evlist_mark_gap(cpu->evlist, cpu->number, cpu->throttled_at, time);
	}
	cpu->throttled_at = throttled ? time : 0;
}

void evlist_take_loss_record(struct evlist_cpu *cpu, const struct perf_event_header *record)
{
	struct cursor body = perf_record_body(record);

	cursor_get(&body, u64);
	if (record->type == PERF_RECORD_LOST)
		take_overflow(cpu, cursor_get(&body, u64), perf_record_time(record));
	else
		take_throttle(cpu, record->type == PERF_RECORD_THROTTLE, perf_record_time(record));
}

static void report_early(struct evlist_cpu *cpu)
{
	const struct perf_reader *reader = &cpu->evlist->target->reader;
	u64 before = perf_reader_now(reader);

	vector_for_each(fd, &cpu->fds)
		evlist_read_lost(cpu, fd);
	if (cpu->unplaced_samples + cpu->unplaced_others)
		lose(cpu, cpu->unplaced_samples, perf_reader_now(reader));
	cpu->reported_early += cpu->unplaced_samples + cpu->unplaced_others;
	cpu->unplaced_samples = cpu->unplaced_others = 0;
	cpu->last_record = before;
}

/* LOST comes only with the ring's next record, which may be long after it had room again. */
void evlist_settle_losses(struct evlist_cpu *cpu, bool final)
{
	struct evlist *evlist = cpu->evlist;
	bool in_doubt = cpu->ring.may_have_overflowed && cpu->ring.tail == cpu->ring.head;

	if (!final && !in_doubt)
		return;
	if (evlist->counts_lost) {
		report_early(cpu);
	} else if (in_doubt && !evlist->has_samples) {
		lose(cpu, 0, perf_reader_now(&evlist->target->reader));
	} else if (in_doubt && final) {
		evlist_mark_gap(evlist, cpu->number, cpu->last_record,
				perf_reader_now(&evlist->target->reader));
		session_note(evlist->target->session,
			     "the last events may have found no room; the trace marks the gap");
	} else {
		return;
	}
	cpu->ring.may_have_overflowed = false;
}

static bool has_per_thread_events(const struct evlist *evlist)
{
	vector_for_each(evsel, &evlist->evsels)
		if ((*evsel)->per_thread)
			return evlist->buffer;
	return false;
}

void evlist_review_threads(struct evlist *evlist, u64 time, bool flush)
{
	bool lacking = READ_ONCE(evlist->target->tasks.detached) && has_per_thread_events(evlist);

	vector_for_each(evsel, &evlist->evsels)
		lacking |= (*evsel)->partial;
	lacking &= evlist->enabled;
	if (evlist->lacking_since && lacking && !flush)
		return;
	if (evlist->lacking_since)
		evlist_mark_gap(evlist, BUFFER_EVERY_CPU, evlist->lacking_since, time);
	evlist->lacking_since = lacking ? time : 0;
}

void evlist_take_detachment(struct task_observer *observer, const struct task *task)
{
	struct evlist *evlist = container_of(observer, struct evlist, observer);

	if (task->detached && has_per_thread_events(evlist))
		session_note(evlist->target->session,
			     "the kernel ended the tracing of '%s', which gains privileges, and of "
			     "what it starts; the trace marks the gap, and -a would record it",
			     task->name);
	evlist_review_threads(evlist, task->since, false);
}
