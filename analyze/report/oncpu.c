// SPDX-License-Identifier: MIT
/* `oncpu`: where CPU time goes, from sampled stacks. */
#include "analyze/report.h"

#define SAMPLES "profile:sample"

struct sample_site {
	const char *thread;
	const struct stack *stack;
};

struct sample_counts {
	u64 self;
	u64 total;
	const char *name;
	const u64 *counted; /* the last stack added to `total`, so recursion counts once */
};

struct oncpu {
	struct report_run run;
	struct map samples;   /* u64 by site */
	struct map by_cgroup; /* likewise */
};

static void on_sample(void *state, const struct hit *hit)
{
	struct oncpu *oncpu = state;
	struct sample_site site = { hit->thread->name,
				    stack_of(hit->analysis, hit->event, hit->thread) };
	u64 *in_cgroup;

	if (!hit->thread->tid)
		return;
	++*pool_map_get(hit->pool, &oncpu->samples, site, u64);
	in_cgroup = report_cgroup_totals(&oncpu->run, &oncpu->by_cgroup, hit->thread, sizeof(u64));
	if (in_cgroup)
		++*in_cgroup;
}

static void charge_functions(struct map *costs, const struct frames *frames, const u64 *samples)
{
	/* The thread's name stands in for a stack that is missing. */
	for (size_t i = frames->count > 1; i < frames->count; i++) {
		struct sample_counts *cost =
			map_get(costs, frames->items[i].name, struct sample_counts);

		cost->name = frames->items[i].name;
		cost->total += cost->counted == samples ? 0 : *samples;
		cost->self += i + 1 == frames->count ? *samples : 0;
		cost->counted = samples;
	}
}

static void conclude(void *state, struct answer *answer)
{
	struct oncpu *oncpu = state;
	autoflame struct flame flame = { "On CPU", FLAME_SAMPLES };
	autofree struct sample_counts **ranked = NULL;
	automap struct map costs = {};
	double all;

	counts_for_each(samples, &oncpu->samples) {
		const struct sample_site *site = (const void *)map_key(samples).bytes;

		frames_add(&flame.frames, site->thread, FRAME_THREAD);
		stack_frames(oncpu->run.analysis, site->stack, &flame.frames);
		charge_functions(&costs, &flame.frames, samples);
		flame_add(&flame, *samples);
	}
	ranked = map_ranked(&costs, struct sample_counts, self);
	all = flame.root.total;
	if (*ranked)
		answer_finding(answer, "%.0f%% of %s samples are in %s.",
			       100 * ranked[0]->self / all, show_count(flame.root.total).text,
			       ranked[0]->name);
	answer_count(answer, "samples", flame.root.total);
	answer_flame(answer, &flame);
	report_cgroup_table(answer, &oncpu->by_cgroup);
	counts_for_each(samples, &oncpu->by_cgroup)
		answer_row(answer, COUNT_CELL("samples", "SAMPLES", *samples),
			   PERCENT_CELL("share", "SHARE", *samples / all),
			   report_cgroup_cell(samples));
	answer_table(answer, "functions", "Functions", TABLE_RANKED);
	for (struct sample_counts **each = ranked, *cost; (cost = *each); each++)
		answer_row(answer, COUNT_CELL("self", "SELF", cost->self),
			   PERCENT_CELL("self_share", "SHARE", cost->self / all),
			   COUNT_CELL("total", "WITH CALLEES", cost->total),
			   PERCENT_CELL("total_share", "SHARE", cost->total / all),
			   TEXT_CELL("name", "FUNCTION", cost->name));
}

TABLE_ROW(report, oncpu) = {
	.name = "oncpu",
	.summary = "Where CPU time is spent.",
	.record = WORDS("--profile"),
	.needs = { SAMPLES },
	.graph = GRAPH_FLAME,
	.filters = true,
	.size = sizeof(struct oncpu),
	.handlers = HANDLERS(HANDLE_IN_SCOPE(SAMPLES, on_sample)),
	.conclude = conclude,
};
