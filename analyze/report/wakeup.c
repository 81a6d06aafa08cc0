// SPDX-License-Identifier: MIT
/*
 * `wakeup`: who waits for whom. If the waker itself was blocked for most of a wait, then its own
 * waker is part of the cause too, and so on. That sequence is the wait's chain.
 */
#include "analyze/model/blocking.h"
#include "analyze/report.h"

#define CHAIN_MAX 4
#define WAKINGS_KEPT 6
#define REPEATED_WAITS_MIN 5 /* waits */

struct wakeup_chain {
	struct wait_site site;
	const struct stack *waker_stack;
	const char *wakers[CHAIN_MAX]; /* the nearest first */
};

/* How a thread's wait ended. */
struct waking {
	u64 began;
	u64 ended;
	const char *wakers[CHAIN_MAX];
	const struct thread *threads[CHAIN_MAX];
};

/* A thread's recent waits. Each is longer than all later ones, which would else replace it. */
struct wakings {
	u32 count;
	struct waking latest[WAKINGS_KEPT];
};

struct wait_totals {
	u64 time;
	u64 count;
	const struct thread *waiter;
	const struct thread *waker;
	const char *cause; /* the interrupt, if `waker` is NULL */
};

struct wakeup {
	struct report_run run;
	struct map stacks;
	struct map wakings;
	struct map pairs;
	struct map chains; /* with their stacks */
	bool lacks_wakers;
};

static const char *cause_of(struct analysis *analysis, const struct interval *interval)
{
	char name[64];

	if (interval->waker)
		return interval->waker->name;
	snprintf(name, sizeof(name), "[%s]", interval->interrupt ?: "unknown");
	return analysis_name(analysis, span_of(name));
}

static const struct waking *find_cause(const struct wakings *wakers, const struct interval *wait)
{
	for (u32 i = 0; wakers && i < wakers->count; i++) {
		const struct waking *own = &wakers->latest[i];

		if (elapsed(max(own->began, wait->began), own->ended) >
		    (wait->ended - wait->began) / 2)
			return own;
	}
	return NULL;
}

static struct waking trace_back(struct wakeup *wakeup, const struct interval *interval)
{
	struct waking waking = { interval->began,
				 interval->ended,
				 { cause_of(wakeup->run.analysis, interval) },
				 { interval->waker } };
	const struct waking *before =
		find_cause(map_look(&wakeup->wakings, interval->waker), interval);

	for (int i = 1; before && i < CHAIN_MAX && before->threads[i - 1] != interval->thread;
	     i++) {
		waking.wakers[i] = before->wakers[i - 1];
		waking.threads[i] = before->threads[i - 1];
	}
	return waking;
}

static void remember(struct wakings *wakings, const struct waking *waking)
{
	struct waking *latest = wakings->latest;

	while (wakings->count &&
	       latest[wakings->count - 1].ended - latest[wakings->count - 1].began <=
		       waking->ended - waking->began)
		wakings->count--;
	if (wakings->count == WAKINGS_KEPT)
		memmove(latest, latest + 1, --wakings->count * sizeof(*latest));
	latest[wakings->count++] = *waking;
}

static void charge(const struct scope *scope, struct wait_totals *waits,
		   const struct interval *interval, const char *cause)
{
	*waits = (struct wait_totals){ waits->time +
					       elapsed_in(scope, interval->began, interval->ended),
				       waits->count + span_has(scope, interval->ended),
				       interval->thread, interval->waker, cause };
}

static void on_interval(void *state, const struct interval *interval)
{
	const void *pair[] = { interval->thread, interval->waker };
	struct wakeup *wakeup = state;
	const struct scope *scope = wakeup->run.scope;
	struct waking waking;
	struct wakeup_chain chain;

	wakeup->run.left_out += interval->state > STATE_RUNNABLE && interval->open &&
				!interval->goes_on && interval->in_scope &&
				span_has(scope, interval->ended);
	if (interval->state <= STATE_RUNNABLE || interval->open)
		return;
	waking = trace_back(wakeup, interval);
	remember(pool_map_get(wakeup->run.pool, &wakeup->wakings, interval->thread, struct wakings),
		 &waking);
	if (!interval->in_scope)
		return;
	wakeup->lacks_wakers |= !interval->waker && !interval->interrupt;
	chain = (struct wakeup_chain){ blocking_site(&wakeup->stacks, interval) };
	if (interval->waker && interval->event)
		chain.waker_stack =
			stack_of(wakeup->run.analysis, interval->event, interval->waker);
	memcpy(chain.wakers, waking.wakers, sizeof(chain.wakers));
	charge(scope, pool_map_get(wakeup->run.pool, &wakeup->chains, chain, struct wait_totals),
	       interval, *waking.wakers);
	pair[1] = pair[1] ?: *waking.wakers;
	charge(scope, pool_map_get(wakeup->run.pool, &wakeup->pairs, pair, struct wait_totals),
	       interval, *waking.wakers);
}

/* The waker's stack is drawn upside down above the waiter's, as in an off-wake flame graph. */
static void chain_frames(struct analysis *analysis, const struct wakeup_chain *chain,
			 struct frames *frames)
{
	autofree struct frames waker = {};

	wait_site_frames(analysis, &chain->site, frames);
	stack_frames(analysis, chain->waker_stack, &waker);
	for (int i = 0; i < CHAIN_MAX && chain->wakers[i]; i++) {
		frames_add(frames, "--", FRAME_NOTE);
		while (waker.count)
			*vector_add(frames) = waker.items[--waker.count];
		frames_add(frames, chain->wakers[i], FRAME_THREAD);
	}
}

static void emit_chains(struct wakeup *wakeup, struct answer *answer)
{
	autoflame struct flame flame = { "Blocked time, and who ended it", FLAME_TIME,
					 .waiting = true };
	automap struct map by_names = {};

	map_for_each_ranked(struct wait_totals, waits, &wakeup->chains, time) {
		const struct wakeup_chain *chain = (const void *)map_key(waits).bytes;
		autotext struct text names = {};
		struct wait_totals *sum;

		chain_frames(wakeup->run.analysis, chain, &flame.frames);
		flame_add(&flame, waits->time);
		list_cell_add(&names, span_of(chain->site.thread));
		for (int i = 0; i < CHAIN_MAX && chain->wakers[i]; i++)
			list_cell_add(&names, span_of(chain->wakers[i]));
		sum = map_enter(&by_names, names.bytes, names.length, sizeof(*sum));
		sum->time += waits->time;
		sum->count += waits->count;
	}
	answer_table(answer, "chains", "Chains: each was woken by the next", TABLE_RANKED);
	map_for_each_ranked(struct wait_totals, sum, &by_names, time)
		answer_row(answer, DURATION_CELL("total_ns", "WAITED", sum->time),
			   COUNT_CELL("count", "TIMES", sum->count),
			   CELL("chain", "CHAIN", CELL_CHAIN, .text = map_key(sum).bytes));
	answer_flame(answer, &flame);
}

static const char *waker_name(const struct wait_totals *waits)
{
	return waits->waker ? waits->waker->name : waits->cause;
}

/* Prefers a repeated wait. A single one, like a shell's for its command, says little. */
static void emit_finding(struct answer *answer, struct wait_totals **pairs)
{
	struct wait_totals **repeated = pairs, *pair;

	while (*repeated && (*repeated)->count < REPEATED_WAITS_MIN)
		repeated++;
	pair = *repeated ?: *pairs;
	if (pair)
		answer_finding(answer, "%s waited %s for %s. Wake-ups: %s.", pair->waiter->name,
			       show_duration(pair->time).text, waker_name(pair),
			       show_count(pair->count).text);
}

static int start(void *state)
{
	struct wakeup *wakeup = state;

	blocking_listen(wakeup->run.analysis, &wakeup->stacks);
	analysis_listen_to_intervals(
		wakeup->run.analysis,
		(struct interval_listener){ on_interval, wakeup, .always = true });
	return 0;
}

static void conclude(void *state, struct answer *answer)
{
	struct wakeup *wakeup = state;
	autofree struct wait_totals **pairs = map_ranked(&wakeup->pairs, struct wait_totals, time);

	emit_finding(answer, pairs);
	if (wakeup->lacks_wakers)
		answer_finding(answer,
			       "For some wake-ups, the trace does not tell a thread from an "
			       "interrupt; 'wisp record --for wakeup' does.");
	answer_table(answer, "pairs", "Who waits for whom", TABLE_RANKED);
	for (struct wait_totals **each = pairs, *pair; (pair = *each); each++)
		answer_row(answer, DURATION_CELL("total_ns", "WAITED", pair->time),
			   COUNT_CELL("count", "TIMES", pair->count),
			   INTEGER_CELL("waiter_tid", "TID", pair->waiter->tid),
			   TEXT_CELL("waiter", "WAITER", pair->waiter->name),
			   INTEGER_CELL("waker_tid", "TID",
					pair->waker ? pair->waker->tid : NO_NUMBER),
			   TEXT_CELL("waker", "WOKEN BY", waker_name(pair)));
	emit_chains(wakeup, answer);
}

TABLE_ROW(report, wakeup) = {
	.name = "wakeup",
	.summary = "Who waits for whom, and the chain of who woke each.",
	.record = WORDS(SCHEDULE_RECORD, INTERRUPT_RECORD, "--syscall=futex"),
	.stacks = SCHEDULE_STACKS,
	.needs = { SCHEDULE_NEEDS },
	.graph = GRAPH_FLAME,
	.size = sizeof(struct wakeup),
	.start = start,
	.conclude = conclude,
};
