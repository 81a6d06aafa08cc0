// SPDX-License-Identifier: MIT
/* Applies the reader's holes and the recording's rule changes to the indexes, in time order. */
#include "analyze/model/analysis.h"
#include "common/base/heap.h"

/* A hole, or the beginning of a period. */
struct queued_hole {
	struct trace_hole hole;
	const struct period *period;
};

static void hole_index_free(void *object)
{
	autofree struct hole_index *holes = object;

	vector_for_each(host, &holes->hosts)
		free(host->cpus.items);
	free(holes->hosts.items);
	map_free(&holes->affected);
	map_free(&holes->shares);
}

struct hole_index *hole_index_new(struct analysis *analysis, const char *events,
				  enum event_need need)
{
	struct hole_index *holes =
		pool_defer(&analysis->pool, hole_index_free, zalloc(sizeof(*holes)));

	holes->events = analysis_name(analysis, span_of(events));
	holes->need = need;
	return *pool_vector_add(&analysis->pool, &analysis->hole_queue.indexes) = holes;
}

static const struct host_holes *host_holes_of(const struct hole_index *holes,
					      const struct host *host)
{
	static const struct host_holes none;

	return host->index < holes->hosts.count ? &holes->hosts.items[host->index] : &none;
}

u64 last_hole_end_on_cpu(const struct hole_index *holes, const struct host *host, u32 cpu)
{
	const struct host_holes *on_host = host_holes_of(holes, host);

	cpu %= CPUS_MAX;
	return max(on_host->everywhere, cpu < on_host->cpus.count ? on_host->cpus.items[cpu] : 0);
}

bool no_hole_on_host_slow(const struct hole_index *holes, const struct host *host, u64 since)
{
	return host_holes_of(holes, host)->anywhere <= since;
}

/* A thread that has been running on one CPU all along is not affected by holes on others. */
bool no_hole_for_thread_slow(const struct hole_index *holes, const struct thread *thread, u64 since)
{
	if (thread->state == STATE_RUNNING && thread->entered <= since && thread_is_traced(thread))
		return last_hole_end_on_cpu(holes, thread->host, thread->cpu) <= since;
	return no_hole_on_host_slow(holes, thread->host, since);
}

static void mark_hole(struct hole_index *holes, struct host *host, u32 cpu, u64 begin, u64 end)
{
	struct host_holes *on_host = vector_reach(&holes->hosts, host->index);
	u64 *until = cpu == ALL_CPUS ? &on_host->everywhere :
				       vector_reach(&on_host->cpus, cpu % CPUS_MAX);

	/* Even a hole of zero length must come after the events at its start. */
	end = max(end, begin + 1);
	*until = max(*until, end);
	on_host->anywhere = max(on_host->anywhere, end);
	holes->last_hole_end = max(holes->last_hole_end, end);
	if (holes->on_hole)
		holes->on_hole(holes->state, host, cpu, begin);
}

static bool declares(const struct hole_index *holes, const struct trace_hole *hole)
{
	vector_for_each(class, &hole->schema->events)
		if ((!hole->stream || (*class)->stream_id == hole->stream->id) &&
		    names_match(holes->events, (*class)->name))
			return true;
	return false;
}

static bool is_affected(struct hole_index *holes, const struct trace_hole *hole)
{
	u64 key[] = { (uintptr_t)hole->schema, (uintptr_t)hole->stream,
		      hole->schema->events.count };
	bool *known = map_look(&holes->affected, key);

	return known ? *known : (*map_get(&holes->affected, key, bool) = declares(holes, hole));
}

static void on_hole(struct analysis *analysis, const struct trace_hole *hole)
{
	if (hole->kind == HOLE_UNWRITTEN && hole->schema && hole->begin < analysis->scope.end &&
	    hole->end > max(hole->begin, analysis_begin(analysis)) && hole->begin < analysis->now &&
	    analysis->hole_queue.unstored.count < TRACE_NOTES_MAX)
		*pool_vector_add(&analysis->pool, &analysis->hole_queue.unstored) = *hole;
	vector_for_each(holes, &analysis->hole_queue.indexes) {
		if (hole->schema && is_affected(*holes, hole))
			mark_hole(*holes, host_of(analysis, hole->schema), hole->cpu, hole->begin,
				  hole->end);
		for (size_t i = 0; !hole->schema && i < analysis->hosts.count; i++)
			mark_hole(*holes, analysis->hosts.items[i], hole->cpu, hole->begin,
				  hole->end);
	}
}

/* How a sub-trace records an index's events. */
struct shares {
	const json_t *rules; /* that this was worked out for */
	bool any;	     /* the sub-trace declares some of the events */
	bool lacks_some;     /* some are filtered or disabled */
	bool mismatched;     /* an entry and its exit have different filters */
	u64 signature;	     /* a hash of the events and their filters */
};

static bool has_other_filter(const struct period *period, const char *event, const char *filter)
{
	const char *stage = strstr(event, "syscall_exit_"), *other = NULL;
	autofree char *entry = stage ? string_printf("%.*ssyscall_entry_%s", (int)(stage - event),
						     event, stage + strlen("syscall_exit_")) :
				       NULL;

	return entry && period_share(period, entry, &other) == SHARE_FILTERED &&
	       !string_is(other, filter);
}

static struct shares shares_in(struct analysis *analysis, const struct hole_index *holes,
			       const struct period *period)
{
	struct shares shares = { period->rules };

	map_for_each(void, key, subtrace_events(period->subtrace, analysis->trace)) {
		const char *event = map_key(key).bytes, *filter = "";

		if (!names_match(holes->events, event))
			continue;
		shares.any = true;
		if (period_share(period, event, &filter) == SHARE_ALL)
			continue;
		shares.lacks_some = true;
		shares.mismatched |= *filter && has_other_filter(period, event, filter);
		shares.signature += map_mix((uintptr_t)event,
					    (uintptr_t)analysis_name(analysis, span_of(filter)));
	}
	return shares;
}

static bool is_hole_throughout(const struct period *period, const struct hole_index *holes,
			       const struct shares *shares)
{
	return period_is_pause(period) || shares->mismatched ||
	       (holes->need == NEED_ALL_THREADS && period->tracker) ||
	       (holes->need == NEED_EVERY_HIT && shares->lacks_some);
}

static void on_period(struct analysis *analysis, const struct period *period)
{
	const struct subtrace *subtrace = period->subtrace;
	const struct period *before = period > subtrace->periods.items ? period - 1 : NULL;
	struct host *host = host_of(analysis, subtrace->schema);
	const json_t *tracked = before ? before->tracker : NULL;
	bool tracker_changed =
		(tracked || period->tracker) && !json_equal(tracked, period->tracker);

	if (!before && !tracker_changed && period_takes_everything(period))
		return;
	vector_for_each(each, &analysis->hole_queue.indexes) {
		struct hole_index *holes = *each;
		struct shares *shares = map_get(&holes->shares, subtrace, struct shares);
		u64 signature = shares->signature;

		/* After a pause, the rules are mostly those from before it. */
		if (!shares->rules ||
		    (!period_is_pause(period) && !json_equal(shares->rules, period->rules)))
			*shares = shares_in(analysis, holes, period);
		if (shares->any && is_hole_throughout(period, holes, shares))
			mark_hole(holes, host, ALL_CPUS, period->begin, period->end);
		else if (shares->any && before && !period_is_pause(before) &&
			 (tracker_changed || shares->signature != signature))
			mark_hole(holes, host, ALL_CPUS, period->begin, period->begin);
	}
	if (tracker_changed && string_is(basename(subtrace->schema->folder), "kernel"))
		traced_from_tracker(analysis, host, period);
}

static bool begins_before(struct queued_hole a, struct queued_hole b)
{
	return a.hole.begin < b.hole.begin;
}

static void enqueue(struct hole_queue *hole_queue, struct queued_hole queued)
{
	heap_push(&hole_queue->pending, queued, begins_before);
	hole_queue->next = hole_queue->pending.items->hole.begin;
}

void hole_queue_update(struct analysis *analysis)
{
	struct hole_queue *hole_queue = &analysis->hole_queue;
	size_t known = hole_queue->coverage.subtraces.count;

	coverage_update(&hole_queue->coverage, &analysis->pool, analysis->trace);
	for (; known < hole_queue->coverage.subtraces.count; known++) {
		const struct subtrace *subtrace = hole_queue->coverage.subtraces.items[known];

		/* The first period's time may be just after its first events, so it starts at 0. */
		vector_for_each(period, &subtrace->periods)
			enqueue(hole_queue,
				(struct queued_hole){
					{ period == subtrace->periods.items ? 0 : period->begin },
					period });
	}
}

void hole_queue_advance(struct analysis *analysis, u64 time)
{
	struct hole_queue *hole_queue = &analysis->hole_queue;

	vector_for_each(hole, &analysis->trace->new_holes)
		enqueue(hole_queue, (struct queued_hole){ *hole });
	analysis->trace->new_holes.count = 0;
	while (hole_queue->pending.count && hole_queue->next < time) {
		struct queued_hole queued = hole_queue->pending.items[0];

		heap_pop(&hole_queue->pending, begins_before);
		hole_queue->next =
			hole_queue->pending.count ? hole_queue->pending.items->hole.begin : ~0ULL;
		if (queued.period)
			on_period(analysis, queued.period);
		else
			on_hole(analysis, &queued.hole);
	}
}

bool analysis_covers_event(const struct analysis *analysis, const char *event)
{
	if (trace_find_class(analysis->trace, event))
		return true;
	vector_for_each(subtrace, &analysis->hole_queue.coverage.subtraces) {
		bool covered = (*subtrace)->periods.count &&
			       string_is(schema_setting((*subtrace)->schema, "domain"), "ust");

		vector_for_each(period, &(*subtrace)->periods)
			covered &= period_is_pause(period) ||
				   period_share(period, event, NULL) == SHARE_ALL;
		if (covered)
			return true;
	}
	return false;
}
