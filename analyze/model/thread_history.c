// SPDX-License-Identifier: MIT
#include "analyze/model/thread_history.h"

#include "analyze/write/answer.h"
#include "common/base/units.h"

#define EPISODES_KEPT 128
#define CALLERS_SHOWN 3

struct episode_log {
	VECTOR(struct episode) episodes; /* first, for cleanup_free() */
	u64 times[STATE_COUNT];
	u64 counted_until;
};

static u64 length_of(const struct episode *episode)
{
	return elapsed(episode->begin, episode->end);
}

/* When the log is full, the shorter of each pair in its older half is dropped. */
static void remember(struct episode_log *log, const struct episode *episode)
{
	struct episode *all = log->episodes.items;
	size_t kept = 0;

	if (log->episodes.count == EPISODES_KEPT) {
		for (size_t i = 0; i < EPISODES_KEPT; i += 1 + (i < EPISODES_KEPT / 2))
			all[kept++] = all[i + (i < EPISODES_KEPT / 2 &&
					       length_of(&all[i + 1]) > length_of(&all[i]))];
		log->episodes.count = kept;
	}
	*vector_add(&log->episodes) = *episode;
}

static struct episode episode_of(struct thread_history *history, const struct interval *interval)
{
	struct episode episode = { interval->began, interval->ended, interval->state };

	if (interval->state > STATE_RUNNABLE)
		episode.site = blocking_site(&history->stacks, interval);
	episode.waker = interval->waker ? interval->waker->name : interval->interrupt;
	return episode;
}

/* Whether the log ends with an earlier part of @episode, added while that was unfinished. */
static bool ends_with_piece(const struct episode_log *log, const struct episode *episode)
{
	size_t count = log->episodes.count;

	return count && log->episodes.items[count - 1].begin == episode->begin &&
	       log->episodes.items[count - 1].state == episode->state;
}

static void count_time(struct episode_log *log, const struct interval *interval)
{
	log->times[interval->state] +=
		elapsed(max(interval->since, log->counted_until), interval->ended);
	log->counted_until = max(log->counted_until, interval->ended);
}

static void on_interval(void *state, const struct interval *interval)
{
	struct thread_history *history = state;
	struct episode_log *log = map_get(&history->logs, interval->thread, struct episode_log);
	struct episode episode;

	count_time(log, interval);
	if (interval->state == STATE_RUNNING)
		return;
	episode = episode_of(history, interval);
	log->episodes.count -= ends_with_piece(log, &episode);
	remember(log, &episode);
}

static void on_call_exit(void *state, const struct hit *hit)
{
	struct thread_history *history = state;
	const struct thread *thread = hit->thread;

	if (thread->call_time && thread->call_time >= thread->entered)
		remember(map_get(&history->logs, thread, struct episode_log),
			 &(struct episode){ thread->call_time,
					    hit->time,
					    thread->state,
					    { .call = thread->call } });
}

void thread_history_listen(struct thread_history *history, struct analysis *analysis)
{
	history->analysis = analysis;
	pool_own_map(&analysis->pool, &history->logs, cleanup_free);
	blocking_listen(analysis, &history->stacks);
	analysis_listen(analysis, history, HANDLE_ALL(CALL_EXITS, on_call_exit));
	analysis_listen_to_intervals(
		analysis, (struct interval_listener){ on_interval, history, .always = true });
}

void thread_history_states(struct thread_history *history, struct thread *thread,
			   const struct hit *hit, u64 *times)
{
	struct episode_log *log = map_get(&history->logs, thread, struct episode_log);
	struct interval present;

	if (schedule_peek(history->analysis, thread, hit->time, &present)) {
		/* The thread has an event while it seems off the CPU, so a switch is missing. */
		if (thread == hit->thread && present.state > STATE_RUNNING)
			present.state = STATE_UNKNOWN;
		count_time(log, &present);
	}
	memcpy(times, log->times, sizeof(log->times));
}

static void consider(struct episode *longest, struct episode episode, u64 begin)
{
	episode.begin = max(episode.begin, begin);
	for (int i = 0; i < EPISODES_SHOWN; i++) {
		struct episode displaced = longest[i];

		if (length_of(&episode) > length_of(&displaced)) {
			longest[i] = episode;
			episode = displaced;
		}
	}
}

void thread_history_longest(struct thread_history *history, struct thread *thread, u64 begin,
			    u64 end, struct episode *longest)
{
	const struct episode_log *log = map_get(&history->logs, thread, struct episode_log);
	size_t count = log->episodes.count;
	struct episode latest = {};
	struct interval present;

	if (schedule_peek(history->analysis, thread, end, &present) &&
	    present.state != STATE_RUNNING) {
		if (thread->last_seen == end)
			present.state = STATE_UNKNOWN;
		latest = episode_of(history, &present);
		count -= ends_with_piece(log, &latest);
	}
	for (size_t i = 0; i < count; i++)
		consider(longest, log->episodes.items[i], begin);
	consider(longest, latest, begin);
}

static void write_callers(struct analysis *analysis, const struct stack *stack, struct text *line)
{
	autofree struct frames frames = {};

	stack_frames(analysis, stack, &frames);
	for (int shown = 0; frames.count-- && shown < CALLERS_SHOWN;)
		if (frames.items[frames.count].kind == FRAME_USER)
			text_printf(line, shown++ ? " < %s" : " at %s",
				    frames.items[frames.count].name);
}

void episodes_write(struct analysis *analysis, const struct episode *episodes, struct text *out)
{
	for (const struct episode *each = episodes; each < episodes + EPISODES_SHOWN && each->end;
	     each++) {
		autotext struct text line = {};

		text_add_string(&line, show_duration(length_of(each)).text);
		if (each->state || !each->site.call)
			text_printf(&line, " %s", state_names[each->state]);
		if (each->site.call)
			text_printf(&line, " in %s", each->site.call);
		write_callers(analysis, each->site.stack, &line);
		if (each->waker)
			text_printf(&line, ", woken by %s", each->waker);
		list_cell_add(out, span_of(line.bytes));
	}
}
