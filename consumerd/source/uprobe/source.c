// SPDX-License-Identifier: MIT
/* The source of uprobes and USDT probes, and of wisp's own probes where libwisp cannot serve. */
#include "common/base/error.h"
#include "common/proc/mapped_file.h"
#include "consumerd/capture/absence.h"
#include "consumerd/session/period.h"
#include "consumerd/source/source.h"
#include "consumerd/source/uprobe/match.h"

#define LATE_FILES_MAX 4096
#define NEVER (-1ULL)

/* A file that the target mapped after the start. */
struct late_file {
	u32 pid;
	struct code_map map; /* it owns the path */
	u64 time;	     /* perf's */
};

struct probe_feed {
	struct uprobe_set set;
	struct binaries binaries;
	VECTOR(struct rule_match) matches;
	bool running;

	struct watch *late_signal;
	VECTOR(struct late_file) late; /* under READER_GUARD */
	size_t late_taken;
	u64 late_overflow; /* the time of the first file since that did not fit, or 0 */
	u64 unread_since;  /* likewise of the first process that came and went unread */
	bool has_gap;
};

static int apply(struct probe_feed *state)
{
	int error = 0;

	vector_for_each(match, &state->matches)
		if (state->running)
			match_want(match);
	uprobes_apply(&state->set);
	vector_for_each(match, &state->matches)
		error = error ?: match_check_attached(match);
	return error;
}

static void note_late_file(struct task_observer *observer, u32 pid, const struct code_map *map,
			   u64 time)
{
	struct probe_feed *state = container_of(observer, struct probe_feed, set.observer);
	struct late_file file = { pid, *map, time };

	vector_for_each(known, &state->late)
		if (known->map.inode == map->inode && string_is(known->map.path, map->path))
			return;
	if (state->late.count < LATE_FILES_MAX) {
		file.map.path = string_copy(map->path);
		*vector_add(&state->late) = file;
	} else if (!READ_ONCE(state->late_overflow)) {
		WRITE_ONCE(state->late_overflow, file.time);
	}
	loop_poke(state->late_signal);
}

/* Its files are unknown. As a fallback, this would mark a gap for every such shell. */
static void note_unread(struct task_observer *observer, const struct task *task)
{
	struct probe_feed *state = container_of(observer, struct probe_feed, set.observer);

	if (!task->unread || !task->exited || READ_ONCE(state->set.is_fallback) ||
	    READ_ONCE(state->unread_since))
		return;
	WRITE_ONCE(state->unread_since, task->named_at);
	loop_poke(state->late_signal);
}

static bool next_late_file(struct feed *feed, struct late_file *file)
{
	struct probe_feed *state = feed->state;
	READER_GUARD(&feed->target->reader);

	if (state->late_taken == state->late.count)
		return false;
	*file = state->late.items[state->late_taken++];
	return true;
}

static bool has_open_match(const struct probe_feed *state)
{
	vector_for_each(match, &state->matches)
		if (match_is_open(match))
			return true;
	return false;
}

static void mark_gap(struct probe_feed *state, u64 since)
{
	const struct evlist *evlist = &state->set.wakeups;

	evlist_mark_gap(evlist, BUFFER_EVERY_CPU, since, perf_reader_now(&evlist->target->reader));
	state->has_gap = true;
}

/* Whether some other means serves the own probes of process @pid, or names it as absent. */
static bool is_covered(const struct feed *feed, pid_t pid)
{
	const struct probe_feed *state = feed->state;

	return state->set.is_fallback &&
	       (feed->target->launched || tasks_library_serves(&feed->target->spec, pid));
}

/* Returns whether that gave any match another place to probe. */
static bool extend_matches(struct feed *feed, const struct late_file *file)
{
	struct probe_feed *state = feed->state;
	struct session *session = feed->channel->session;
	autofree image_list found = {};
	bool grew = false;
	ACT_AS(&session->owner);

	binaries_add_mapped(&state->binaries, file->pid, &file->map, &found);
	if (!found.count && !is_covered(feed, file->pid) &&
	    process_mapped_is_gone(file->pid, &file->map)) {
		session_note(session,
			     "'%s' was loaded later, and was gone before it could be probed; the "
			     "trace marks a gap",
			     file->map.path);
		mark_gap(state, file->time);
	}
	vector_for_each(image, &found) {
		vector_for_each(match, &state->matches) {
			size_t before = match->uprobes.count;
			int error =
				match_is_open(match) ? match_extend(match, &state->set, *image) : 0;

			if (error)
				session_note(session,
					     "'%s' was loaded later, and is not probed: %s",
					     file->map.path, failure());
			grew |= error || match->uprobes.count > before;
		}
	}
	return grew;
}

/* Nothing holds the process back meanwhile, so how many hits it has had by then is unknown. */
static void take_late_files(void *data)
{
	struct feed *feed = data;
	struct probe_feed *state = feed->state;
	struct session *session = feed->channel->session;
	u64 missed_since = NEVER, overflow, unread;
	bool grew = false;
	struct late_file file;

	while (next_late_file(feed, &file)) {
		if (!has_open_match(state) || !extend_matches(feed, &file))
			continue;
		grew = true;
		if (is_covered(feed, file.pid))
			continue;
		missed_since = min(missed_since, file.time);
		session_note(
			session,
			"'%s' was loaded later, so its first hits may be missing, and the trace "
			"marks a gap%s",
			file.map.path,
			feed->channel->domain == DOMAIN_USER || feed->target->cgroup ?
				"" :
				"; a probe that names that path is in place from the start");
	}
	overflow = __atomic_exchange_n(&state->late_overflow, 0, __ATOMIC_RELAXED);
	if (overflow && has_open_match(state)) {
		missed_since = min(missed_since, overflow);
		session_note(session, "the target loaded over %d files; later ones are not probed",
			     LATE_FILES_MAX);
	}
	unread = __atomic_exchange_n(&state->unread_since, 0, __ATOMIC_RELAXED);
	if (unread && has_open_match(state)) {
		missed_since = min(missed_since, unread);
		session_note(session,
			     "a process entered the cgroup and ended before its files could "
			     "be probed; the trace marks a gap");
	}
	if (grew) {
		coverage_begin_change(session);
		if (apply(state))
			session_note(session, "a file that was loaded later is not probed: %s",
				     failure());
		coverage_end_change(session);
	}
	if (missed_since != NEVER)
		mark_gap(state, missed_since);
}

static bool is_matched(const struct probe_feed *state, const struct rule *rule)
{
	vector_for_each(match, &state->matches)
		if (match->rule == rule)
			return true;
	return false;
}

/* With @afresh, all: files may have been built again since a rule was added. */
static void drop_matches(struct probe_feed *state, bool afresh)
{
	size_t kept = 0;

	vector_for_each(match, &state->matches) {
		if (afresh || !match->rule->enabled)
			match_free(match);
		else
			state->matches.items[kept++] = *match;
	}
	state->matches.count = kept;
}

static int add_match(struct feed *feed, struct rule *rule)
{
	struct probe_feed *state = feed->state;
	struct rule_match match = { rule, feed->channel };
	autofree struct wisp_filter *filter = NULL;
	int error = match_make(&match, &state->set, &state->binaries);

	if (!error && (match.uprobes.count || !state->set.is_fallback))
		error = recorder_filter(feed->channel, rule, &filter);
	if (error)
		match_free(&match);
	else
		*vector_add(&state->matches) = match;
	return error;
}

/* What the user did not ask for is taken only where it is allowed. */
static int prepare(struct feed *feed, bool running)
{
	struct probe_feed *state = feed->state;
	bool demanded = feed->channel->domain == DOMAIN_USER && !state->set.is_fallback;
	struct session *session = feed->channel->session;
	const struct rule_match *matched = NULL;
	int error;

	vector_for_each(match, &state->matches) {
		demanded |=
			!match->rule->implied && (match->uprobes.count || !state->set.is_fallback);
		matched = match->uprobes.count ? match : matched;
	}
	if (!state->matches.count || (!matched && state->set.is_fallback))
		return 0;
	error = uprobes_prepare(&state->set, feed->channel, running);
	/* The command's descendants may still record themselves. */
	if (error && state->set.is_fallback && feed->target->launched) {
		absence_note(session, basename(feed->target->program), &matched->images);
		return 0;
	}
	if (error && !demanded && matched)
		session_note(session, "the program's probes are left out: %s", failure());
	return demanded ? error : 0;
}

static int update(struct feed *feed)
{
	struct probe_feed *state = feed->state;
	struct channel *channel = feed->channel;
	bool running = channel_running(channel);
	int error = 0;

	if (!state) {
		state = feed->state = zalloc(sizeof(*state));
		state->set.observer.mapped = note_late_file;
		state->set.observer.program_ended = note_unread;
		state->late_signal = loop_signal(take_late_files, feed);
		loop_make_urgent(state->late_signal, channel->session);
	}
	/* A file may have been loaded, and used, just before the end. */
	if (state->running && !running) {
		state->running = false;
		target_flush(feed->target);
		take_late_files(feed);
	}
	WRITE_ONCE(state->set.is_fallback, feed_is_fallback(feed));
	drop_matches(state, running && !state->running && target_is_host(&feed->target->spec));
	vector_for_each(rule, &channel->rules)
		if (!error && feed_wants(feed, *rule) && !is_matched(state, *rule))
			error = add_match(feed, *rule);
	error = error ?: prepare(feed, running);
	if (error)
		return error;
	state->running = running && state->set.recorder.buffer;
	return apply(state);
}

/*
 * Where programs record themselves too, their source does the reviewing. This one only knows that a
 * rule never fired if it has heard every hit, and nothing else records for the channel.
 */
static void review(struct feed *feed)
{
	struct probe_feed *state = feed->state;
	struct totals totals = tallies_sum(feed->channel->tallies);
	bool own_probes = feed->channel->domain == DOMAIN_USER;
	READER_GUARD(&feed->target->reader);

	if (state->set.is_fallback)
		return;
	vector_for_each(match, &state->matches) {
		if (state->has_gap ||
		    (match->uprobes.count && (totals.lost || (own_probes && totals.events))))
			rule_diagnose(match->rule, PROBLEM_NONE, NULL, NULL);
		else if (match->uprobes.count || !own_probes)
			match_review(match, &state->set);
	}
}

/* Whether every class that it has declared is recorded without a filter. */
static bool is_whole(const struct probe_feed *state)
{
	const struct uprobe_set *set = &state->set;

	vector_for_each(match, &state->matches)
		if (match->rule->filter)
			return false;
	for (u32 id = 0; id < set->count; id++)
		if (set->all[id]->breakpoint.cookie &&
		    (!set->all[id]->filters.offered || !set->all[id]->attachment))
			return false;
	return true;
}

static void add_matched(json_t *rules, const struct rule_match *match)
{
	json_auto_t *whole = json_object();
	autotext struct text events = {};
	const char *name;
	json_t *attached;

	/* Several places may share a name. */
	vector_for_each(uprobe, &match->uprobes)
		if ((*uprobe)->schema &&
		    !json_is_false(json_object_get(whole, (*uprobe)->schema->name)))
			json_object_set_new_nocheck(whole, (*uprobe)->schema->name,
						    json_boolean((*uprobe)->attachment));
	json_object_foreach(whole, name, attached)
		if (json_is_true(attached))
			patterns_add(&events, name, false, false);
	if (events.length)
		json_array_append_new(rules,
				      json_pack("{so,ss*}", "events", json_text(events.bytes),
						"filter", match->rule->filter));
}

static void coverage(struct feed *feed, json_t *rules)
{
	const struct probe_feed *state = feed->state;

	if (!state->running || !state->matches.count)
		return;
	if (feed->channel->domain == DOMAIN_KERNEL && is_whole(state)) {
		json_array_append_new(rules, json_pack("{ss}", "events", "*"));
		return;
	}
	vector_for_each(match, &state->matches)
		if (feed->channel->domain == DOMAIN_USER)
			coverage_add_rule(rules, match->rule);
		else
			add_matched(rules, match);
}

static void release(struct feed *feed)
{
	struct probe_feed *state = feed->state;

	drop_matches(state, true);
	uprobes_free(&state->set);
	loop_remove(state->late_signal);
	binaries_free(&state->binaries);
	vector_for_each(file, &state->late)
		free((char *)file->map.path);
	free(state->late.items);
	free(state->matches.items);
	free(state);
}

TABLE_ROW(source, uprobe) = {
	.extra_rings = 1,
	.name = "uprobe",
	.update = update,
	.review = review,
	.coverage = coverage,
	.folder = "probes",
	.release = release,
};
