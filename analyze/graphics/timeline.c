// SPDX-License-Identifier: MIT
/*
 * Collects the timeline's slices, and writes them for timeline.js as { offset, clock, span, tracks:
 * [{ name, kind, slices }], labels }. The timeline starts `offset` ns into the trace, and `clock`
 * ns after local midnight. A slice is five numbers: the time since the previous slice, its length,
 * its label's index, how many were merged into it, and a counter's value or the percentage busy.
 */
#include "analyze/graphics/timeline.h"

#include "analyze/model/calls.h"
#include "analyze/model/gauges.h"
#include "analyze/graphics/svg.h"
#include "analyze/write/quote.h"
#include "common/base/order.h"
#include "common/base/units.h"

#define SLICES_MAX 400000
#define GROUPS_SHOWN 1000
#define CALL_LANES 12
#define MAIN_FIGURES                                                                   \
	"cpu.busy_percent sched.runnable pressure.*_some_percent memory.used_percent " \
	"disk.busy_percent "                                                           \
	"network.*_bytes_per_s tcp.retransmits_per_s"

/* Groups come in this order, and a group's lanes too. */
enum timeline_lane {
	LANE_CPU,
	LANE_COUNTER,
	LANE_LOSSES,
	LANE_STATE,
	LANE_EVENTS,
	LANE_CALLS,
	LANE_SYSTEM_CALLS = LANE_CALLS + CALL_LANES,
	LANES,
};

struct slice {
	u64 begin;
	u64 end;
	const char *label; /* of the piece with the greatest weight */
	float weight;
	u32 count;
	double level; /* nanoseconds busy, or the highest value */
};

typedef VECTOR(struct slice) slice_list;

/* A CPU, a counter or a thread. */
struct track_group {
	u64 rank;
	const char *name;
	const struct thread *thread;
	slice_list tracks[LANES];
};

struct timeline {
	struct analysis *analysis;
	struct call_tracker calls;
	struct map groups;
	struct map labels; /* each label's number, inverted so that the first ranks highest */
	struct track_group *latest;
	u64 resolution;
	u64 slices;
	u64 tracks;
	VECTOR(const char *) cpu_names;
};

static bool merge(const struct timeline *timeline, enum timeline_lane lane, struct slice *into,
		  const struct slice *next)
{
	if (next->end - into->begin >= timeline->resolution)
		return false;
	into->end = next->end;
	into->count += next->count;
	into->level =
		lane == LANE_COUNTER ? max(into->level, next->level) : into->level + next->level;
	if (next->label == into->label) {
		into->weight += next->weight;
	} else if (next->weight > into->weight) {
		into->label = next->label;
		into->weight = next->weight;
	}
	return true;
}

static void coarsen(struct timeline *timeline)
{
	timeline->resolution = timeline->resolution ? 2 * timeline->resolution | 1 : 255;
	timeline->slices = 0;
	map_for_each(struct track_group, group, &timeline->groups) {
		for (enum timeline_lane lane = 0; lane < LANES; lane++) {
			slice_list *track = &group->tracks[lane];
			size_t kept = 0;

			vector_for_each(slice, track)
				if (!kept || !merge(timeline, lane, &track->items[kept - 1], slice))
					track->items[kept++] = *slice;
			track->count = kept;
			timeline->slices += kept;
		}
	}
}

static void add_slice(struct timeline *timeline, struct track_group *group, enum timeline_lane lane,
		      struct slice slice)
{
	slice_list *track = &group->tracks[lane];
	struct slice *last = track->count ? &track->items[track->count - 1] : NULL;

	slice.begin = max(slice.begin, last ? last->end : analysis_begin(timeline->analysis));
	slice.end = max(min(slice.end, timeline->analysis->scope.end), slice.begin);
	slice.count = 1;
	/* Sleep has no weight, so any other state labels a merged slice. */
	if (lane != LANE_COUNTER && slice.label != state_names[STATE_SLEEP]) {
		slice.level = slice.end - slice.begin;
		slice.weight = slice.level + 1;
	}
	if (last && merge(timeline, lane, last, &slice))
		return;
	*pool_vector_add(&timeline->analysis->pool, track) = slice;
	timeline->tracks += !last;
	if (++timeline->slices <= SLICES_MAX + 2 * timeline->tracks)
		return;
	while (timeline->slices > SLICES_MAX * 3 / 4 + 2 * timeline->tracks)
		coarsen(timeline);
}

/* CPUs and counters rank above all threads, in the order of @place. */
static struct track_group *named_group(struct timeline *timeline, u32 host, const char *name,
				       u64 place)
{
	const struct trace *trace = timeline->analysis->trace;
	const void *key[] = { name, (void *)(uintptr_t)host };
	struct track_group *group =
		pool_map_get(&timeline->analysis->pool, &timeline->groups, key, struct track_group);

	if (group->name)
		return group;
	if (trace->hosts.count > 1)
		name = analysis_printf(timeline->analysis, "%s %s", trace->hosts.items[host], name);
	group->name = name;
	group->rank = ~((u64)host << 32 | place);
	return group;
}

static struct track_group *cpu_group(struct timeline *timeline, u32 host, u32 cpu)
{
	const char **name =
		pool_vector_reach(&timeline->analysis->pool, &timeline->cpu_names, cpu % CPUS_MAX);

	if (!*name)
		*name = analysis_printf(timeline->analysis, "CPU %u", cpu);
	return named_group(timeline, host, *name, cpu);
}

static struct track_group *thread_group(struct timeline *timeline, const struct thread *thread)
{
	if (!timeline->latest || timeline->latest->thread != thread)
		timeline->latest = pool_map_get(&timeline->analysis->pool, &timeline->groups,
						thread, struct track_group);
	timeline->latest->thread = thread;
	timeline->latest->rank++;
	return timeline->latest;
}

static void on_interval(void *timeline, const struct interval *interval)
{
	struct track_group *group = thread_group(timeline, interval->thread);

	add_slice(timeline, group, LANE_STATE,
		  (struct slice){ interval->begin, interval->end, state_names[interval->state] });
	if (interval->state != STATE_RUNNING)
		return;
	group->rank += interval->end - interval->begin;
	add_slice(timeline, cpu_group(timeline, interval->thread->host->index, interval->cpu),
		  LANE_CPU,
		  (struct slice){ interval->begin, interval->end, interval->thread->name });
}

static void on_event(void *timeline, const struct hit *hit)
{
	struct slice instant = { hit->time, hit->time, hit->event->class->name };
	const struct thread *thread = hit->thread;

	add_slice(timeline, cpu_group(timeline, hit->host->index, hit->event->cpu), LANE_EVENTS,
		  instant);
	if (tid_is_real(thread->tid) && thread_is_traced(thread))
		add_slice(timeline, thread_group(timeline, thread), LANE_EVENTS, instant);
}

static void on_call_exit(void *timeline, const struct hit *hit)
{
	if (hit->thread->call_time && hit->selected &&
	    span_meets(&hit->analysis->scope, hit->thread->call_time, hit->time))
		add_slice(timeline, thread_group(timeline, hit->thread), LANE_SYSTEM_CALLS,
			  (struct slice){ hit->thread->call_time, hit->time, hit->thread->call });
}

static void on_return(void *state, const struct call_stack *stack, struct call *call, u64 time)
{
	struct timeline *timeline = state;
	const struct scope *scope = &timeline->analysis->scope;
	size_t depth = call - stack->calls.items;

	if (depth < CALL_LANES && scope_has_thread(scope, stack->thread) &&
	    span_meets(scope, call->begin, time))
		add_slice(timeline, thread_group(timeline, stack->thread), LANE_CALLS + depth,
			  (struct slice){ call->begin, time, call->function->name });
}

static void add_unfinished_calls(struct timeline *timeline)
{
	calls_catch_up(&timeline->calls);
	map_for_each(struct call_stack, stack, &timeline->calls.stacks)
		vector_for_each(call, &stack->calls)
			on_return(timeline, stack, call, thread_known_until(stack->thread));
}

static void add_losses(struct timeline *timeline)
{
	const struct analysis *analysis = timeline->analysis;
	autofree VECTOR(struct trace_hole) losses = {};

	vector_for_each(loss, &analysis->trace->losses)
		*vector_add(&losses) = *loss;
	vector_sort(&losses, compare_u64);
	vector_for_each(loss, &losses)
		add_slice(timeline, cpu_group(timeline, loss->schema->host_index, loss->cpu),
			  LANE_LOSSES,
			  (struct slice){ loss->begin, min(loss->end, analysis_end(analysis)),
					  state_names[STATE_UNKNOWN] });
}

static void on_figure(void *state, const struct hit *hit, const char *figure, const char *subject,
		      double value)
{
	struct timeline *timeline = state;
	const char *kept;

	if (!names_match(MAIN_FIGURES, figure))
		return;
	kept = analysis_printf(hit->analysis, "%s %s", figure, subject);
	add_slice(timeline, named_group(timeline, hit->host->index, kept, CPUS_MAX), LANE_COUNTER,
		  (struct slice){ 0, hit->time, kept, .level = value });
}

static void on_gauges(void *timeline, const struct hit *hit)
{
	gauges_read(hit, timeline, on_figure);
}

struct timeline *timeline_new(struct analysis *analysis)
{
	struct timeline *timeline = pool_alloc(&analysis->pool, sizeof(*timeline));

	timeline->analysis = analysis;
	timeline->calls = (struct call_tracker){ NULL, on_return, timeline };
	calls_listen(&timeline->calls, analysis);
	analysis_listen(
		analysis, timeline,
		HANDLE_IN_SCOPE("!sched_switch !*syscall_* !counters:* !*statedump* " NOT_FUNCTIONS
				" *",
				on_event),
		HANDLE_ALL(CALL_EXITS, on_call_exit), HANDLE_IN_SCOPE(GAUGE_EVENTS, on_gauges));
	analysis_listen_to_intervals(analysis, (struct interval_listener){ on_interval, timeline });
	return timeline;
}

static double level_of(const struct slice *slice, enum timeline_lane lane)
{
	if (lane == LANE_COUNTER)
		return slice->level;
	if (slice->count == 1 || slice->end == slice->begin)
		return 100;
	return (int)(100 * slice->level / (slice->end - slice->begin));
}

static void write_slices(struct timeline *timeline, const slice_list *track,
			 enum timeline_lane lane, struct output_file *output)
{
	u64 time = analysis_begin(timeline->analysis);

	vector_for_each(slice, track) {
		u64 *label = pool_map_get(&timeline->analysis->pool, &timeline->labels,
					  slice->label, u64);

		*label = *label ?: ~timeline->labels.count;
		text_printf(&output->text, "%s%llu,%llu,%llu,%u,%.4g",
			    slice == track->items ? "" : ",", elapsed(time, slice->begin),
			    slice->end - slice->begin, ~*label - 1, slice->count,
			    level_of(slice, lane));
		time = slice->end;
		output_flush_if_full(output);
	}
}

static void write_group(struct timeline *timeline, const struct track_group *group,
			struct output_file *output, bool *follows)
{
	static const char *const kinds[] = { "cpu", "counter", "state", "state", "events", "call" };
	autofree char *name =
		group->thread ? string_printf("%s %d", group->thread->name, group->thread->tid) :
				NULL;

	for (enum timeline_lane lane = 0; lane < LANES; lane++) {
		if (!group->tracks[lane].count)
			continue;
		text_add_string(&output->text, *follows ? ",\n{\"name\":" : "{\"name\":");
		quote_json(&output->text, span_of(name ?: group->name));
		text_printf(&output->text, ",\"kind\":\"%s\",\"slices\":[",
			    kinds[min((int)lane, LANE_CALLS)]);
		write_slices(timeline, &group->tracks[lane], lane, output);
		text_add_string(&output->text, "]}");
		*follows = true;
	}
}

static u64 time_of_day(u64 time)
{
	struct tm local = local_time(time);

	return (3600 * local.tm_hour + 60 * local.tm_min + local.tm_sec) * SECOND + time % SECOND;
}

static void write_data(struct timeline *timeline, struct output_file *output)
{
	const struct analysis *analysis = timeline->analysis;
	autofree struct track_group **groups =
		map_ranked(&timeline->groups, struct track_group, rank);
	autofree u64 **labels = NULL;
	u64 begin = analysis_begin(analysis);
	bool follows = false;

	text_printf(&output->text, "{\"offset\":%llu,\"clock\":%llu,\"span\":%llu,\"tracks\":[",
		    elapsed(analysis->origin, begin), time_of_day(begin),
		    analysis_end(analysis) - begin);
	for (size_t i = 0; groups[i] && i < GROUPS_SHOWN; i++)
		write_group(timeline, groups[i], output, &follows);
	text_add_string(&output->text, "],\"labels\":[");
	labels = map_rank(&timeline->labels, 0);
	for (u64 **label = labels; *label; label++) {
		text_add_string(&output->text, label == labels ? "" : ",");
		quote_json(&output->text, span_of(*(const char *const *)map_key(*label).bytes));
	}
	text_add_string(&output->text, "]}");
}

void timeline_write(struct timeline *timeline, struct output_file *output)
{
	struct text *out = &output->text;

	add_unfinished_calls(timeline);
	add_losses(timeline);
	text_add_string(out,
			"<section id=\"timeline\"><h2>timeline <small>Scroll or W and S to zoom, "
			"drag or A and D to move, "
			"double-click for all.</small></h2>\n<p><input id=\"find-track\" "
			"type=\"search\" placeholder=\"Find a track\" "
			"aria-label=\"Find a track\"><span id=\"legend\"></span></p>\n"
			"<div id=\"tracks\" tabindex=\"0\"><div><canvas></canvas></div></div><div "
			"id=\"tip\" hidden></div>\n"
			"<p class=\"note\">In sight: <code id=\"range\"></code>.");
	if (timeline->resolution)
		text_printf(out,
			    " Slices within %s are merged; a page made with these options has more "
			    "detail.",
			    show_duration(timeline->resolution).text);
	if (timeline->groups.count > GROUPS_SHOWN)
		text_printf(out, " The %s least busy threads are left out; --pid picks a process.",
			    show_count(timeline->groups.count - GROUPS_SHOWN).text);
	text_add_string(out, "</p>\n<script id=\"timeline-data\" type=\"application/json\">");
	write_data(timeline, output);
	text_printf(out, "</script>\n<script>\n%s</script></section>\n", timeline_script);
}
