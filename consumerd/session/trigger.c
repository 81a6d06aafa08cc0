// SPDX-License-Identifier: MIT
/*
 * Conditions are counted, and actions follow from the loop, so an action may cause any condition.
 * An event is matched by a hidden session that stores nothing: its count of events is the number
 * of matches, for any source and any filter.
 *
 * A rotation is both an action and a condition, so triggers can form a circle. Whatever starts a
 * chain of them is a cause, with a number that only grows. The rotations in the chain hand that
 * number on, and triggers rotate a session at most once for it. So every chain ends.
 */
#include "consumerd/session/trigger.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/units.h"
#include "common/filter/compile.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/action.h"
#include "consumerd/session/rotation.h"

#define MATCH_POLL_NS (10 * MILLISECOND)
#define USAGE_POLL_NS (100 * MILLISECOND) /* for a buffer whose draining is stuck */

struct trigger {
	struct cds_list_head link;
	json_t *json;
	const char *name;
	const json_t *condition;
	const struct condition_type *type;
	struct peer owner;

	struct session *matcher;
	struct watch *timer;
	bool has_looked;
	bool holds;
	bool is_acting;
	u64 count; /* how often the condition has held */
	u64 acted; /* and for how many of those the actions have run */
	u64 cause; /* of those that it has not acted on, if they are rotations; or 0 */
	char *chunk;
};

static CDS_LIST_HEAD(triggers);
static u32 trigger_count;
static struct watch *attention;
static u64 rounds; /* of checks */
static u64 last_cause;
static u64 current_cause; /* while actions run, or 0 */

static struct session *watched_session(const struct trigger *trigger)
{
	return session_find(json_get_string(trigger->condition, "session"));
}

static void note_level(struct trigger *trigger, bool holds)
{
	trigger->count += holds && !trigger->holds;
	trigger->holds = holds;
}

/* What perf dropped may not have matched, and a burst of it is often an action's own doing. */
static void check_matches(struct trigger *trigger)
{
	struct totals totals = tallies_sum(trigger->matcher->channels.items[0]->tallies);

	trigger->count = totals.events + totals.lost_wanted;
}

/* To read a peak resets it, so all of a channel's triggers share one reading in each round. */
static u64 peak_usage(struct channel *channel)
{
	struct buffer *buffer;

	if (channel->peak_round != rounds) {
		channel->peak_round = rounds;
		channel->peak_usage = 0;
		cds_list_for_each_entry(buffer, &channel->buffers, link)
			channel->peak_usage = max(channel->peak_usage, buffer_peak_usage(buffer));
	}
	return channel->peak_usage;
}

static void check_usage(struct trigger *trigger)
{
	const json_t *condition = trigger->condition;
	struct session *session = watched_session(trigger);
	struct channel *channel = session ? session_channel(session, domain_from_json(condition),
							    json_get_string(condition, "channel")) :
					    NULL;
	u64 usage = channel ? peak_usage(channel) : 0;
	u64 threshold = json_get_integer(condition, "threshold_size");

	/* The first reading is of the time before the trigger. */
	if (!trigger->has_looked) {
		trigger->has_looked = true;
		loop_poke(attention);
		return;
	}
	if (!channel || !channel_running(channel))
		return;
	if (json_object_get(condition, "threshold_ratio"))
		threshold = json_number_value(json_object_get(condition, "threshold_ratio")) *
			    wisp_data_size(&channel->geometry);
	note_level(trigger,
		   string_is(json_get_string(condition, "type"), "channel-buffer-usage-ge") ?
			   usage >= threshold :
			   usage <= threshold);
}

static void check_consumed(struct trigger *trigger)
{
	struct session *session = watched_session(trigger);

	note_level(trigger,
		   session && (s64)session_totals(session).bytes >=
				      json_get_integer(trigger->condition, "threshold_size"));
}

static void attend(void *unused);

/*
 * Actions make system calls, and so fire the kernel's events and uprobes, which must not lead to
 * more actions. An interrupt that happens to land on the daemon is not its doing.
 */
static json_t *rule_without_daemon(const json_t *condition)
{
	json_t *rule = json_deep_copy(json_object_get(condition, "rule"));
	const char *kind = json_get_string(rule, "kind"), *own = json_get_string(rule, "filter");
	bool may_interrupt = string_is(kind, "tracepoint") || string_is(kind, "kprobe") ||
			     string_is(kind, "function");
	autofree struct wisp_filter *compiled = NULL;

	/* A bad filter is left as it is, to be refused in the user's own words. */
	if (domain_from_json(condition) == DOMAIN_KERNEL &&
	    !filter_compile(own, NULL, 0, &compiled))
		json_object_set_new(
			rule, "filter",
			json_sprintf("(%s) && ($ctx.pid != %d || $ctx.procname != \"wisp*\"%s)",
				     own ?: "1", getpid(),
				     may_interrupt ? " || $ctx.interrupt" : ""));
	return rule;
}

static int prepare_matches(struct trigger *trigger)
{
	struct peer daemon = { 0, trigger->owner.uid };
	json_auto_t *matcher =
		json_pack("{ss,sb,sI,s[{sO?,si,si,s[o?]}]}", "name", "trigger", "active", true,
			  "live_timer_ns", MATCH_POLL_NS, "channels", "domain",
			  json_object_get(trigger->condition, "domain"), "subbuf_size", 64 << 10,
			  "subbuf_count", 2, "rules", rule_without_daemon(trigger->condition));

	int error = session_create(matcher, &daemon, &trigger->matcher);

	if (!error)
		channel_warn_of_rules(trigger->matcher->channels.items[0], 0);
	return error;
}

static int prepare_session(struct trigger *trigger)
{
	if (!json_get_string(trigger->condition, "session"))
		return fail(-EINVAL, "this condition needs --session NAME");
	return 0;
}

static int prepare_threshold(struct trigger *trigger)
{
	const json_t *ratio = json_object_get(trigger->condition, "threshold_ratio");

	if (ratio ? json_number_value(ratio) < 0 || json_number_value(ratio) > 1 :
		    !json_object_get(trigger->condition, "threshold_size"))
		return fail(-EINVAL, "this condition needs --threshold-size SIZE, or for a buffer "
				     "--threshold-ratio from 0 to 1");
	return prepare_session(trigger);
}

static int prepare_consumed(struct trigger *trigger)
{
	if (json_object_get(trigger->condition, "threshold_ratio"))
		return fail(-EINVAL,
			    "--threshold-ratio is for a buffer; give --threshold-size SIZE");
	return prepare_threshold(trigger);
}

static int prepare_usage(struct trigger *trigger)
{
	trigger->timer = loop_timer(attend, NULL);
	loop_set_timer(trigger->timer, USAGE_POLL_NS, USAGE_POLL_NS);
	return min(domain_from_json(trigger->condition), 0) ?: prepare_threshold(trigger);
}

static const struct condition_type {
	const char *name;
	int (*prepare)(struct trigger *trigger);
	void (*check)(struct trigger *trigger);
} types[] = {
	{ "event-rule-matches", prepare_matches, check_matches },
	{ "channel-buffer-usage-ge", prepare_usage, check_usage },
	{ "channel-buffer-usage-le", prepare_usage, check_usage },
	{ "session-consumed-size-ge", prepare_consumed, check_consumed },
	{ "session-rotation-starts", prepare_session },
	{ "session-rotation-finishes", prepare_session },
	{ "manual" },
};

static void act(struct trigger *trigger)
{
	autofree char *chunk = steal(trigger->chunk);
	struct firing firing = { trigger->name,	 &trigger->owner, trigger->acted,
				 trigger->count, chunk,		  trigger->cause ?: ++last_cause };
	u64 outer_cause = current_cause;
	const json_t *action;
	size_t i;

	trigger->acted = trigger->count;
	trigger->cause = 0;
	trigger->is_acting = true;
	current_cause = firing.cause;
	json_array_foreach(json_object_get(trigger->json, "actions"), i, action)
		action_run(action, &firing);
	current_cause = outer_cause;
	trigger->is_acting = false;
}

static void attend(void *unused)
{
	struct trigger *trigger;
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link)
		rotation_check_size(session);
	rounds++;
	cds_list_for_each_entry(trigger, &triggers, link) {
		if (trigger->type->check)
			trigger->type->check(trigger);
		act(trigger);
	}
}

void session_progressed(struct session *session)
{
	if (READ_ONCE(trigger_count) || rotation_watches_size(session))
		loop_poke(attention);
}

void triggers_rotation(const struct session *session, const char *chunk)
{
	const char *type = chunk ? "session-rotation-finishes" : "session-rotation-starts";
	u64 cause = current_cause ?: ++last_cause;
	struct trigger *trigger;

	cds_list_for_each_entry(trigger, &triggers, link) {
		if (!string_is(trigger->type->name, type) || watched_session(trigger) != session)
			continue;
		/*
		 * A chunk that is still waiting to be announced goes first, but never
		 * in a circle.
		 */
		if (trigger->chunk && !trigger->is_acting)
			act(trigger);
		trigger->count++;
		trigger->cause = max(trigger->cause, cause);
		free(trigger->chunk);
		trigger->chunk = string_copy(chunk);
		loop_poke(attention);
	}
}

static bool may_see(const struct trigger *trigger, const struct peer *peer)
{
	return !peer->uid || peer->uid == trigger->owner.uid;
}

static struct trigger *find(const char *name, const struct peer *peer)
{
	struct suggestion suggestion = { .typed = name };
	struct trigger *trigger;

	cds_list_for_each_entry(trigger, &triggers, link) {
		if (!may_see(trigger, peer))
			continue;
		if (string_is(trigger->name, name))
			return trigger;
		suggest(&suggestion, trigger->name);
	}
	failure_set(0, "there is no trigger '%s'%s; 'wisp list-triggers' shows them", name,
		    suggestion.hint);
	return NULL;
}

static void trigger_free(struct trigger *trigger)
{
	if (trigger->matcher)
		session_destroy(trigger->matcher, NULL);
	loop_remove(trigger->timer);
	json_decref(trigger->json);
	free(trigger->chunk);
	free(trigger);
}

static int prepare(struct trigger *trigger)
{
	const char *type = json_get_string(trigger->condition, "type");
	const json_t *actions = json_object_get(trigger->json, "actions"), *action;
	size_t i;

	if (find(trigger->name, &trigger->owner))
		return fail(-EEXIST, "trigger '%s' exists; remove it or choose another name",
			    trigger->name);
	if (!json_array_size(actions))
		return fail(-EINVAL, "a trigger needs an --action");
	json_array_foreach(actions, i, action)
		if (action_check(action))
			return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(types); i++) {
		trigger->type = &types[i];
		if (string_is(types[i].name, type))
			return types[i].prepare ? types[i].prepare(trigger) : 0;
	}
	return fail(-EINVAL, "'%s' is not a condition; see 'wisp add-trigger --help'", type ?: "");
}

int trigger_add(const json_t *json, const struct peer *owner, json_t *result)
{
	struct trigger *trigger;
	int error;

	if (trigger_count == TRIGGERS_MAX)
		return fail(-E2BIG, "there are already %d triggers, the limit", TRIGGERS_MAX);
	trigger = copy_of(&(struct trigger){ .json = json_object(), .owner = *owner },
			  sizeof(*trigger));
	json_object_update_new(trigger->json, json_deep_copy(json));
	for (int number = 0; !(trigger->name = json_get_string(trigger->json, "name")); number++) {
		autofree char *name = string_printf("trigger%d", number);

		if (!find(name, owner))
			json_object_set_new(trigger->json, "name", json_string(name));
	}
	trigger->condition = json_object_get(trigger->json, "condition");
	json_object_set_new(trigger->json, "owner_uid", json_integer(owner->uid));
	error = prepare(trigger);
	if (error) {
		trigger_free(trigger);
		return error;
	}
	cds_list_add_tail(&trigger->link, &triggers);
	WRITE_ONCE(trigger_count, trigger_count + 1);
	loop_poke(attention);
	return json_object_update(result, trigger->json);
}

static void remove_trigger(struct trigger *trigger)
{
	cds_list_del(&trigger->link);
	WRITE_ONCE(trigger_count, trigger_count - 1);
	trigger_free(trigger);
}

int trigger_remove(const char *name, const struct peer *peer)
{
	struct trigger *trigger = find(name, peer);

	if (!trigger)
		return -ENOENT;
	remove_trigger(trigger);
	return 0;
}

int trigger_fire(const char *name, const struct peer *peer)
{
	struct trigger *trigger = find(name, peer);

	if (!trigger)
		return -ENOENT;
	trigger->count++;
	trigger->cause = 0;
	act(trigger);
	return 0;
}

json_t *triggers_json(const struct peer *peer)
{
	json_t *list = json_array();
	struct trigger *trigger;

	cds_list_for_each_entry(trigger, &triggers, link) {
		json_object_set_new(trigger->json, "fired", json_integer(trigger->count));
		if (may_see(trigger, peer))
			json_array_append(list, trigger->json);
	}
	return list;
}

bool triggers_exist(void)
{
	return trigger_count;
}

void triggers_start_up(void)
{
	attention = loop_signal(attend, NULL);
}

void triggers_shut_down(void)
{
	while (trigger_count)
		remove_trigger(cds_list_first_entry(&triggers, struct trigger, link));
}
