// SPDX-License-Identifier: MIT
/* The source of uprobes and USDT probes, and of wisp's own probes where libwisp cannot serve. */
#include "common/base/error.h"
#include "common/proc/presence.h"
#include "consumerd/capture/absence.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/period.h"
#include "consumerd/source/source.h"
#include "consumerd/source/uprobe/claim.h"

#define LATE_FILES_MAX 4096
#define NEVER (-1ULL)

/* A file that the target mapped after the start. */
struct late_file {
	u32 pid;
	struct code_map map; /* it owns the path */
	u64 time;
};

struct probe_feed {
	struct taps taps;
	struct binaries binaries;
	VECTOR(struct claim) claims;
	bool running;

	struct watch *late_signal;
	VECTOR(struct late_file) late; /* under the pump's lock */
	size_t late_taken;
	u64 late_overflow; /* the time of the first file since that did not fit, or 0 */
	bool has_gap;
};

static bool has_stacks(const struct channel *channel)
{
	return channel_has_context(channel, "callstack_user");
}

static bool takes(const struct channel *channel, const struct rule *rule)
{
	if (!rule)
		return false;
	if (channel->domain == DOMAIN_USER)
		return rule_is(rule, RULE_TRACEPOINT) &&
		       (has_stacks(channel) || channel->session->target.pid);
	return channel->domain == DOMAIN_KERNEL &&
	       (rule_is(rule, RULE_USERSPACE_PROBE) ||
		(rule_is(rule, RULE_PROBE) && !string_after(rule->pattern, "kprobe:") &&
		 !string_after(rule->pattern, "kretprobe:")));
}

static int apply(struct probe_feed *state)
{
	int error = 0;

	vector_for_each(claim, &state->claims)
		if (state->running)
			claim_want(claim);
	taps_apply(&state->taps);
	vector_for_each(claim, &state->claims)
		error = error ?: claim_check_attached(claim);
	return error;
}

static void note_late_file(struct taps *taps, u32 pid, const struct code_map *map)
{
	struct probe_feed *state = container_of(taps, struct probe_feed, taps);
	struct late_file file = { pid, *map, pump_record_time(&taps->pump) };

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

static bool next_late_file(struct probe_feed *state, struct late_file *file)
{
	bool found;

	pthread_mutex_lock(&state->taps.pump.lock);
	found = state->late_taken < state->late.count;
	if (found)
		*file = state->late.items[state->late_taken++];
	pthread_mutex_unlock(&state->taps.pump.lock);
	return found;
}

static bool has_open_claim(const struct probe_feed *state)
{
	vector_for_each(claim, &state->claims)
		if (claim_is_open(claim))
			return true;
	return false;
}

static void mark_gap(struct probe_feed *state, u64 since)
{
	struct buffer *buffer = state->taps.pump.recorder.buffer;

	drain_note_gap_between(buffer, BUFFER_EVERY_CPU, since,
			       session_now(buffer->channel->session));
	state->has_gap = true;
}

/* Whether some other means serves the own probes of process @pid, or names it as absent. */
static bool is_covered(const struct feed *feed, pid_t pid)
{
	const struct probe_feed *state = feed->state;

	return state->taps.skips_library &&
	       (feed->channel->session->target.launched || presence_of(pid) == PRESENCE_HERE);
}

/* Returns whether that gave any claim another place to probe. */
static bool extend_claims(struct feed *feed, const struct late_file *file)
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
		vector_for_each(claim, &state->claims) {
			size_t before = claim->taps.count;
			int error = claim_is_open(claim) ?
					    claim_extend(claim, &state->taps, *image) :
					    0;

			if (error)
				session_note(session,
					     "'%s' was loaded later, and is not probed: %s",
					     file->map.path, failure());
			grew |= error || claim->taps.count > before;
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
	u64 missed_since = NEVER, overflow;
	bool grew = false;
	struct late_file file;

	while (next_late_file(state, &file)) {
		if (!has_open_claim(state) || !extend_claims(feed, &file))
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
			feed->channel->domain == DOMAIN_USER ?
				"" :
				"; a probe that names that path is in place from the start");
	}
	overflow = __atomic_exchange_n(&state->late_overflow, 0, __ATOMIC_RELAXED);
	if (overflow && has_open_claim(state)) {
		missed_since = min(missed_since, overflow);
		session_note(session, "the target loaded over %d files; later ones are not probed",
			     LATE_FILES_MAX);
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

static bool is_claimed(const struct probe_feed *state, const struct rule *rule)
{
	vector_for_each(claim, &state->claims)
		if (claim->rule == rule)
			return true;
	return false;
}

/* With @afresh, all: files may have been built again since a rule was added. */
static void drop_claims(struct probe_feed *state, bool afresh)
{
	size_t kept = 0;

	vector_for_each(claim, &state->claims) {
		if (afresh || !claim->rule->enabled)
			claim_free(claim);
		else
			state->claims.items[kept++] = *claim;
	}
	state->claims.count = kept;
}

static int add_claim(struct feed *feed, struct rule *rule)
{
	struct probe_feed *state = feed->state;
	struct claim claim = { rule, feed->channel };
	autofree struct wisp_filter *filter = NULL;
	int error = claim_make(&claim, &state->taps, &state->binaries);

	if (!error && (claim.taps.count || !state->taps.skips_library))
		error = recorder_filter(feed->channel, rule, &filter);
	if (error)
		claim_free(&claim);
	else
		*vector_add(&state->claims) = claim;
	return error;
}

/* What the user did not ask for is taken only where it is allowed. */
static int prepare(struct feed *feed, bool running)
{
	struct probe_feed *state = feed->state;
	bool demanded = feed->channel->domain == DOMAIN_USER && !state->taps.skips_library;
	struct session *session = feed->channel->session;
	const struct claim *matched = NULL;
	int error;

	vector_for_each(claim, &state->claims) {
		demanded |=
			!claim->rule->implied && (claim->taps.count || !state->taps.skips_library);
		matched = claim->taps.count ? claim : matched;
	}
	if (!state->claims.count || (!matched && state->taps.skips_library))
		return 0;
	error = taps_prepare(&state->taps, feed->channel, running);
	/* The command's descendants may still record themselves. */
	if (error && state->taps.skips_library && session->target.launched) {
		absence_note(session, basename(session->target.program), &matched->images);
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
		state->taps.on_code = note_late_file;
		state->late_signal = loop_signal(take_late_files, feed);
	}
	/* A file may have been loaded, and used, just before the end. */
	if (state->running && !running) {
		state->running = false;
		pump_flush(&state->taps.pump);
		take_late_files(feed);
	}
	WRITE_ONCE(state->taps.skips_library,
		   channel->domain == DOMAIN_USER && !has_stacks(channel));
	drop_claims(state, running && !state->running && !channel->session->target.pid);
	vector_for_each(rule, &channel->rules)
		if (!error && feed_wants(feed, *rule) && !is_claimed(state, *rule))
			error = add_claim(feed, *rule);
	error = error ?: prepare(feed, running);
	if (error)
		return error;
	state->running = running && state->taps.pump.channel;
	return apply(state);
}

static void flush(struct feed *feed)
{
	pump_flush(&((struct probe_feed *)feed->state)->taps.pump);
}

static void restate(struct feed *feed)
{
	pump_restate(&((struct probe_feed *)feed->state)->taps.pump);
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

	if (state->taps.skips_library)
		return;
	pthread_mutex_lock(&state->taps.pump.lock);
	vector_for_each(claim, &state->claims) {
		if (state->has_gap ||
		    (claim->taps.count && (totals.lost || (own_probes && totals.events))))
			rule_diagnose(claim->rule, PROBLEM_NONE, NULL, NULL);
		else if (claim->taps.count || !own_probes)
			claim_review(claim);
	}
	pthread_mutex_unlock(&state->taps.pump.lock);
}

/* Whether every class that it has declared is recorded without a filter. */
static bool is_whole(const struct probe_feed *state)
{
	const struct taps *taps = &state->taps;

	vector_for_each(claim, &state->claims)
		if (claim->rule->filter)
			return false;
	for (u32 id = 0; id < taps->count; id++)
		if (taps->all[id]->breakpoint.cookie &&
		    (!taps->all[id]->filters.offered || !taps->all[id]->attachment))
			return false;
	return true;
}

static void add_claimed(json_t *rules, const struct claim *claim)
{
	json_auto_t *whole = json_object();
	autotext struct text events = {};
	const char *name;
	json_t *attached;

	/* Several places may share a name. */
	vector_for_each(tap, &claim->taps)
		if ((*tap)->schema && !json_is_false(json_object_get(whole, (*tap)->schema->name)))
			json_object_set_new_nocheck(whole, (*tap)->schema->name,
						    json_boolean((*tap)->attachment));
	json_object_foreach(whole, name, attached)
		if (json_is_true(attached))
			patterns_add(&events, name, false, false);
	if (events.length)
		json_array_append_new(rules,
				      json_pack("{so,ss*}", "events", json_text(events.bytes),
						"filter", claim->rule->filter));
}

static void coverage(struct feed *feed, json_t *rules)
{
	const struct probe_feed *state = feed->state;

	if (!state->running || !state->claims.count)
		return;
	if (feed->channel->domain == DOMAIN_KERNEL && is_whole(state)) {
		json_array_append_new(rules, json_pack("{ss}", "events", "*"));
		return;
	}
	vector_for_each(claim, &state->claims)
		if (feed->channel->domain == DOMAIN_USER)
			coverage_add_rule(rules, claim->rule);
		else
			add_claimed(rules, claim);
}

static void release(struct feed *feed)
{
	struct probe_feed *state = feed->state;

	drop_claims(state, true);
	taps_free(&state->taps);
	loop_remove(state->late_signal);
	binaries_free(&state->binaries);
	vector_for_each(file, &state->late)
		free((char *)file->map.path);
	free(state->late.items);
	free(state->claims.items);
	free(state);
}

TABLE_ROW(source, uprobe) = {
	.extra_rings = 1,
	.takes = takes,
	.update = update,
	.flush = flush,
	.restate = restate,
	.review = review,
	.coverage = coverage,
	.folder = "probes",
	.release = release,
};
