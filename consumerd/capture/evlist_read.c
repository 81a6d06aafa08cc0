// SPDX-License-Identifier: MIT
/* Reads one CPU's ring of an evlist, and hands each sample to its evsel. */
#include "consumerd/capture/evlist.h"

static struct evlist_cpu *cpu_of(struct record_queue *queue)
{
	return container_of(queue, struct evlist_cpu, queue);
}

static struct evsel *find_evsel(const struct evlist_cpu *cpu, u64 id)
{
	const struct perf_fd *first = cpu->fds.items;
	size_t count = cpu->fds.count;

	for (; count > 1; count -= count / 2)
		first += first[count / 2].id <= id ? count / 2 : 0;
	return count && first->id == id ? first->evsel : NULL;
}

static const u64 *take_words(struct cursor *body, u64 *count)
{
	*count = (u16)cursor_get(body, u64);
	return cursor_take(body, *count * sizeof(u64));
}

/* The members come in the order of include/uapi/linux/perf_event.h. */
static bool take_sample(struct evlist_cpu *cpu, struct cursor body)
{
	struct evsel *evsel = find_evsel(cpu, cursor_get(&body, u64));
	struct perf_sample sample = { { cpu->queue.group, cpu->number } };
	struct sample_context *context = &sample.context;
	u64 type;

	if (!evsel || !evsel->take)
		return true;
	type = evsel->attributes.sample_type;
	context->pid = cursor_get(&body, u32);
	context->tid = cursor_get(&body, u32);
	context->perf_time = cursor_get(&body, u64);
	if (!evsel->per_thread)
		cpu->last_cpu_sample = context->perf_time;
	context->time = perf_clock_convert(&context->group->clock, context->perf_time);
	if (type & PERF_SAMPLE_ADDR)
		sample.address = cursor_get(&body, u64);
	if (type & PERF_SAMPLE_PERIOD)
		cursor_get(&body, u64);
	if (type & PERF_SAMPLE_READ)
		sample.counts = take_words(&body, &(u64){ 0 });
	if (type & PERF_SAMPLE_CALLCHAIN)
		sample.callchain = take_words(&body, &sample.callchain_size);
	if (type & PERF_SAMPLE_RAW) {
		u32 size = cursor_get(&body, u32);
		const void *bytes = cursor_take(&body, size);

		sample.raw = cursor_over(bytes, bytes ? size : 0);
	}
	sample.rest = body;
	return evsel->take(evsel, &sample);
}

static bool take_record(struct evlist_cpu *cpu, const struct perf_event_header *record)
{
	if (likely(record->type == PERF_RECORD_SAMPLE))
		return take_sample(cpu, perf_record_body(record));
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_THROTTLE ||
	    record->type == PERF_RECORD_UNTHROTTLE)
		evlist_take_loss_record(cpu, record);
	else if (cpu->evlist->take_other)
		cpu->evlist->take_other(cpu->evlist, record);
	return true;
}

static bool take_one(struct evlist_cpu *cpu, const struct perf_event_header *record)
{
	if (!take_record(cpu, record))
		return false;
	cpu->last_record = max(cpu->last_record, perf_record_time(record));
	perf_ring_take(&cpu->ring, record);
	return true;
}

static void begin(struct record_queue *queue)
{
	struct evlist_cpu *cpu = cpu_of(queue);

	perf_ring_refresh(&cpu->ring);
	queue->next_time = perf_record_time(perf_ring_peek(&cpu->ring));
}

static bool take(struct record_queue *queue, u64 until)
{
	struct evlist_cpu *cpu = cpu_of(queue);

	for (;;) {
		const struct perf_event_header *record = perf_ring_peek(&cpu->ring);

		queue->next_time = perf_record_time(record);
		if (!record || queue->next_time > until)
			return true;
		if (!take_one(cpu, record))
			return false;
	}
}

/* A LOST record is stamped when the ring has room again, but it concerns this pass too. */
static void end(struct record_queue *queue)
{
	struct evlist_cpu *cpu = cpu_of(queue);
	const struct perf_event_header *next;

	perf_ring_refresh(&cpu->ring);
	next = perf_ring_peek(&cpu->ring);
	if (next && next->type == PERF_RECORD_LOST)
		take_one(cpu, next);
	evlist_settle_losses(cpu, false);
}

struct record_queue evlist_queue(int fd)
{
	return (struct record_queue){ begin, take, end, fd };
}
