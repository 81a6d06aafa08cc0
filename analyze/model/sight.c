// SPDX-License-Identifier: MIT
#include "analyze/model/analysis.h"
#include "common/base/heap.h"

/* A hole, or the beginning of a period. */
struct obstacle {
	struct hole hole;
	const struct period *period;
};

static void sight_free(void *object)
{
	autofree struct sight *sight = object;

	vector_for_each(host, &sight->hosts)
		free(host->cpus.items);
	free(sight->hosts.items);
	map_free(&sight->concerns);
	map_free(&sight->shares);
}

struct sight *sight_new(struct analysis *analysis, const char *events, enum sight_need need)
{
	struct sight *sight = pool_defer(&analysis->pool, sight_free, zalloc(sizeof(*sight)));

	sight->events = analysis_name(analysis, span_of(events));
	sight->need = need;
	return *pool_vector_add(&analysis->pool, &analysis->sights.all) = sight;
}

static const struct blindness *blindness_of(const struct sight *sight, const struct host *host)
{
	static const struct blindness none;

	return host->index < sight->hosts.count ? &sight->hosts.items[host->index] : &none;
}

u64 sight_clear_on_cpu_since(const struct sight *sight, const struct host *host, u32 cpu)
{
	const struct blindness *blindness = blindness_of(sight, host);

	cpu %= CPUS_MAX;
	return max(blindness->everywhere,
		   cpu < blindness->cpus.count ? blindness->cpus.items[cpu] : 0);
}

bool sight_saw_host_slowly(const struct sight *sight, const struct host *host, u64 since)
{
	return blindness_of(sight, host)->anywhere <= since;
}

/* A thread that has kept to one CPU has lost nothing on the others. */
bool sight_saw_thread_slowly(const struct sight *sight, const struct thread *thread, u64 since)
{
	if (thread->state == STATE_RUNNING && thread->entered <= since &&
	    thread_is_followed(thread))
		return sight_clear_on_cpu_since(sight, thread->host, thread->cpu) <= since;
	return sight_saw_host_slowly(sight, thread->host, since);
}

static void block(struct sight *sight, struct host *host, u32 cpu, u64 begin, u64 end)
{
	struct blindness *blindness = vector_reach(&sight->hosts, host->index);
	u64 *until = cpu == ALL_CPUS ? &blindness->everywhere :
				       vector_reach(&blindness->cpus, cpu % CPUS_MAX);

	/* It may be no longer than an instant, and must still lie after what came at its start. */
	end = max(end, begin + 1);
	*until = max(*until, end);
	blindness->anywhere = max(blindness->anywhere, end);
	sight->blocked_until = max(sight->blocked_until, end);
	if (sight->on_hole)
		sight->on_hole(sight->state, host, cpu, begin);
}

static bool declares(const struct sight *sight, const struct hole *hole)
{
	vector_for_each(class, &hole->schema->events)
		if ((!hole->stream || (*class)->stream_id == hole->stream->id) &&
		    names_match(sight->events, (*class)->name))
			return true;
	return false;
}

static bool concerns(struct sight *sight, const struct hole *hole)
{
	u64 key[] = { (uintptr_t)hole->schema, (uintptr_t)hole->stream,
		      hole->schema->events.count };
	bool *known = map_look(&sight->concerns, key);

	return known ? *known : (*map_get(&sight->concerns, key, bool) = declares(sight, hole));
}

static void take_hole(struct analysis *analysis, const struct hole *hole)
{
	if (hole->kind == HOLE_UNWRITTEN && hole->schema && hole->begin < analysis->scope.end &&
	    hole->end > max(hole->begin, analysis_begin(analysis)) && hole->begin < analysis->now &&
	    analysis->sights.unstored.count < TRACE_NOTES_MAX)
		*pool_vector_add(&analysis->pool, &analysis->sights.unstored) = *hole;
	vector_for_each(sight, &analysis->sights.all) {
		if (hole->schema && concerns(*sight, hole))
			block(*sight, host_of(analysis, hole->schema), hole->cpu, hole->begin,
			      hole->end);
		for (size_t i = 0; !hole->schema && i < analysis->hosts.count; i++)
			block(*sight, analysis->hosts.items[i], hole->cpu, hole->begin, hole->end);
	}
}

/* How a sub-trace records a sight's events. */
struct shares {
	const json_t *rules; /* that this was worked out for */
	bool any;	     /* it declares some */
	bool lacks_some;     /* hits */
	bool mismatched;     /* an entry and its exit have different filters */
	u64 signature;	     /* the same only for the same filters on the same events */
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

static struct shares shares_in(struct analysis *analysis, const struct sight *sight,
			       const struct period *period)
{
	struct shares shares = { period->rules };

	map_for_each(void, key, subtrace_events(period->subtrace, analysis->trace)) {
		const char *event = map_key(key).bytes, *filter = "";

		if (!names_match(sight->events, event))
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

static bool blinds(const struct period *period, const struct sight *sight,
		   const struct shares *shares)
{
	return period_is_pause(period) || shares->mismatched ||
	       (sight->need == SIGHT_MACHINE && period->tracker) ||
	       (sight->need == SIGHT_EVERY && shares->lacks_some);
}

static void take_period(struct analysis *analysis, const struct period *period)
{
	const struct subtrace *subtrace = period->subtrace;
	const struct period *before = period > subtrace->periods.items ? period - 1 : NULL;
	struct host *host = host_of(analysis, subtrace->schema);
	const json_t *tracked = before ? before->tracker : NULL;
	bool retracks = (tracked || period->tracker) && !json_equal(tracked, period->tracker);

	if (!before && !retracks && period_takes_everything(period))
		return;
	vector_for_each(each, &analysis->sights.all) {
		struct sight *sight = *each;
		struct shares *shares = map_get(&sight->shares, subtrace, struct shares);
		u64 signature = shares->signature;

		/* After a pause, the rules are mostly those from before it. */
		if (!shares->rules ||
		    (!period_is_pause(period) && !json_equal(shares->rules, period->rules)))
			*shares = shares_in(analysis, sight, period);
		if (shares->any && blinds(period, sight, shares))
			block(sight, host, ALL_CPUS, period->begin, period->end);
		else if (shares->any && before && !period_is_pause(before) &&
			 (retracks || shares->signature != signature))
			block(sight, host, ALL_CPUS, period->begin, period->begin);
	}
	if (retracks && string_is(basename(subtrace->schema->folder), "kernel"))
		follow_tracker(analysis, host, period);
}

static bool begins_before(struct obstacle a, struct obstacle b)
{
	return a.hole.begin < b.hole.begin;
}

static void enqueue(struct sights *sights, struct obstacle obstacle)
{
	heap_push(&sights->pending, obstacle, begins_before);
	sights->next = sights->pending.items->hole.begin;
}

void sights_update(struct analysis *analysis)
{
	struct sights *sights = &analysis->sights;
	size_t known = sights->coverage.subtraces.count;

	coverage_update(&sights->coverage, &analysis->pool, analysis->trace);
	for (; known < sights->coverage.subtraces.count; known++) {
		const struct subtrace *subtrace = sights->coverage.subtraces.items[known];

		/* The first may be dated a moment after the events that it let in. */
		vector_for_each(period, &subtrace->periods)
			enqueue(sights,
				(struct obstacle){
					{ period == subtrace->periods.items ? 0 : period->begin },
					period });
	}
}

void sights_advance(struct analysis *analysis, u64 time)
{
	struct sights *sights = &analysis->sights;

	vector_for_each(hole, &analysis->trace->new_holes)
		enqueue(sights, (struct obstacle){ *hole });
	analysis->trace->new_holes.count = 0;
	while (sights->pending.count && sights->next < time) {
		struct obstacle obstacle = sights->pending.items[0];

		heap_pop(&sights->pending, begins_before);
		sights->next = sights->pending.count ? sights->pending.items->hole.begin : ~0ULL;
		if (obstacle.period)
			take_period(analysis, obstacle.period);
		else
			take_hole(analysis, &obstacle.hole);
	}
}

bool sights_cover(const struct analysis *analysis, const char *event)
{
	if (trace_find_class(analysis->trace, event))
		return true;
	vector_for_each(subtrace, &analysis->sights.coverage.subtraces) {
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
