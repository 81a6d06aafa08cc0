// SPDX-License-Identifier: MIT
/* `offcpu`: where threads block, weighted by the time until they are woken. */
#include "analyze/model/blocking.h"
#include "analyze/report.h"

enum {
	STATE,
};

struct blocked_time {
	u64 time;
	u64 count;
	struct wait_site site;
	enum thread_state state;
};

struct offcpu {
	struct report_run run;
	enum thread_state only;
	bool lacks_wakeups; /* so a wait lasts until the thread runs again */
	struct map stacks;
	struct map waits;
};

static void on_interval(void *state, const struct interval *interval)
{
	struct offcpu *offcpu = state;
	struct {
		struct wait_site site;
		u64 state;
	} key;
	struct blocked_time *waits;

	if (interval->left_as <= STATE_RUNNABLE ||
	    (offcpu->only && interval->left_as != offcpu->only))
		return;
	key.site = blocking_site(&offcpu->stacks, interval);
	key.state = interval->left_as;
	waits = pool_map_get(offcpu->run.pool, &offcpu->waits, key, struct blocked_time);
	waits->site = key.site;
	waits->state = interval->left_as;
	waits->time += interval->end - interval->begin;
	waits->count += !interval->open && span_has(offcpu->run.scope, interval->ended);
	offcpu->lacks_wakeups |= !interval->state;
}

static int start(void *state)
{
	struct offcpu *offcpu = state;
	const char *name = offcpu->run.values[STATE];

	blocking_listen(offcpu->run.analysis, &offcpu->stacks);
	for (enum thread_state each = STATE_DISK; each < STATE_COUNT; each++)
		if (string_is(name, state_names[each]))
			offcpu->only = each;
	return name && !offcpu->only ?
		       fail(-EINVAL, "'%s' is not a state; give disk, lock or sleep", name) :
		       0;
}

static void conclude(void *state, struct answer *answer)
{
	struct offcpu *offcpu = state;
	struct analysis *analysis = offcpu->run.analysis;
	autofree struct blocked_time **ranked =
		map_ranked(&offcpu->waits, struct blocked_time, time);
	autoflame struct flame flame = { "Off CPU", FLAME_TIME, .waiting = true };

	for (struct blocked_time **each = ranked; *each; each++) {
		wait_site_frames(analysis, &(*each)->site, &flame.frames);
		flame_add(&flame, (*each)->time);
	}
	if (*ranked)
		answer_finding(answer,
			       "Threads were %s for %s; the most in one place was %s, by %s.",
			       offcpu->lacks_wakeups ? "blocked, or waiting for a CPU after that," :
						       "blocked",
			       show_duration(flame.root.total).text,
			       show_duration(ranked[0]->time).text, ranked[0]->site.thread);
	emit_futex_caveat(&offcpu->run);
	answer_count(answer, "total_ns", flame.root.total);
	answer_flame(answer, &flame);
	answer_table(answer, "stacks", "Blocked time", TABLE_RANKED);
	for (struct blocked_time **each = ranked, *waits; (waits = *each); each++)
		answer_row(answer, DURATION_CELL("total_ns", "TOTAL", waits->time),
			   COUNT_CELL("count", "WAITS", waits->count),
			   TEXT_CELL("name", "THREAD", waits->site.thread),
			   TEXT_CELL("state", "STATE", state_names[waits->state]),
			   TEXT_CELL("call", "CALL", waits->site.call),
			   STACK_CELL("STACK", &offcpu->run, waits->site.stack));
}

TABLE_ROW(report, offcpu) = {
	.name = "offcpu",
	.summary = "Where threads block, and for how long.",
	.record = WORDS(SCHEDULE_RECORD, "--syscall=futex"),
	.stacks = SCHEDULE_STACKS,
	.needs = { "sched_switch" },
	.parameters = { [STATE] = { "state", "STATE", "only disk, lock or sleep" } },
	.graph = GRAPH_FLAME,
	.size = sizeof(struct offcpu),
	.on_interval = on_interval,
	.start = start,
	.conclude = conclude,
};
