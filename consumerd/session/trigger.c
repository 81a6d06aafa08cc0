// SPDX-License-Identifier: MIT
/*
 * Conditions are counted, and actions follow from the loop, so an action may cause any condition.
 * Events are matched by a channel that stores nothing: its count of events is the number of
 * matches, for any source and any filter. For a duration that channel counts at the source, and
 * only the pairs that took too long.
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
#include "consumerd/control/server.h"
#include "consumerd/session/rotation.h"
#include "consumerd/session/snapshot.h"
#include "consumerd/source/source.h"

#define MATCH_POLL_NS (10 * MILLISECOND)
#define AFTERMATH_NS (10 * MILLISECOND)	  /* for the end of a slow pair to be recorded too */
#define USAGE_POLL_NS (100 * MILLISECOND) /* for a buffer whose draining is stuck */

struct trigger {
	struct cds_list_head link;
	EMBED(trigger_spec, spec);
	struct peer owner;

	struct channel *matcher;    /* for CONDITION_EVENT */
	struct session environment; /* the clock and the owner of that channel */
	struct watch *timer;
	bool has_looked;
	bool holds;
	bool is_acting;
	bool is_due; /* its timer will run its actions */
	u64 count;   /* how often the condition has held */
	u64 acted;   /* and for how many of those the actions have run */
	u64 cause;   /* of those that it has not acted on, if they are rotations; or 0 */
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
	return session_find(trigger->condition->session);
}

static void note_level(struct trigger *trigger, bool holds)
{
	trigger->count += holds && !trigger->holds;
	trigger->holds = holds;
}

/* What perf dropped may not have matched, and a burst of it is often an action's own doing. */
static void check_matches(struct trigger *trigger)
{
	const struct counting *counting = trigger->matcher->counting;
	struct totals totals = tallies_sum(trigger->matcher->tallies);

	trigger->count = counting ? READ_ONCE(counting->hits) : totals.events + totals.lost_wanted;
}

/* To read a peak resets it, so all of a channel's triggers share one reading in each round. */
static u64 peak_usage(struct channel *channel)
{
	struct buffer *buffer;

	if (channel->peak_round != rounds) {
		channel->peak_round = rounds;
		channel->peak_usage = 0;
		cds_list_for_each_entry(buffer, &channel->buffers, link)
			channel->peak_usage =
				max(channel->peak_usage, buffer_take_peak_usage(buffer));
	}
	return channel->peak_usage;
}

static void check_usage(struct trigger *trigger)
{
	const struct condition_spec *condition = trigger->condition;
	struct session *session = watched_session(trigger);
	struct channel *channel =
		session ? session_channel(session, condition->domain.value, condition->channel) :
			  NULL;
	u64 usage = channel ? peak_usage(channel) : 0, threshold = condition->threshold_size.value;

	/* The first reading is of the time before the trigger. */
	if (!trigger->has_looked) {
		trigger->has_looked = true;
		loop_poke(attention);
		return;
	}
	if (!channel || !channel_running(channel))
		return;
	if (condition->threshold_ratio.given)
		threshold = condition->threshold_ratio.value * wisp_data_size(&channel->geometry);
	note_level(trigger,
		   condition->type == CONDITION_USAGE_GE ? usage >= threshold : usage <= threshold);
}

static void check_consumed(struct trigger *trigger)
{
	struct session *session = watched_session(trigger);
	u64 threshold = trigger->condition->threshold_size.value;

	note_level(trigger, session && session_totals(session).bytes >= threshold);
}

static bool is_on_usage(const struct trigger *trigger)
{
	return trigger->condition->type == CONDITION_USAGE_GE ||
	       trigger->condition->type == CONDITION_USAGE_LE;
}

/* One run of a trigger's actions. */
struct firing {
	u64 before; /* how often the condition had held */
	u64 after;  /* and has now */
	const char *chunk;
	u64 cause;
};

/* How many of the firings the rate policy lets through. */
static u64 times_due(const struct action_spec *action, const struct firing *firing)
{
	u64 every = action->every ?: 1;

	if (action->once_after)
		return firing->before < action->once_after && action->once_after <= firing->after;
	return firing->after / every - firing->before / every;
}

static int act_on(struct session *session, const struct trigger *trigger,
		  const struct action_spec *action, u64 cause)
{
	automessage struct message unused = {};

	switch (action->type) {
	case ACTION_START:
		return session->active ? 0 : session_start(session);
	case ACTION_STOP:
		session_stop(session);
		return 0;
	case ACTION_ROTATE:
		return rotate_once_for(session, cause);
	default:
		return snapshot_record(session, &action->snapshot, &trigger->owner,
				       &unused.snapshots);
	}
}

/* Runs it once, if its rate policy calls for any of these firings. */
static void run_action(const struct trigger *trigger, struct action_spec *action,
		       const struct firing *firing)
{
	u64 times = times_due(action, firing);
	struct session *session;

	if (!times)
		return;
	if (action->at_most && action->runs == action->at_most) {
		if (action->session && (session = session_find(action->session)))
			session_note(session, "a trigger held again, but may act only %llu times",
				     action->at_most);
		return;
	}
	action->runs += !!action->at_most;
	if (action->type == ACTION_NOTIFY) {
		json_auto_t *notification = json_pack("{ss,sI,ss*}", "trigger", trigger->name,
						      "times", times, "chunk", firing->chunk);

		server_notify(notification, trigger->owner.uid);
		return;
	}
	session = session_find(action->session);
	if (session && act_on(session, trigger, action, firing->cause))
		session_note(session, "trigger '%s' failed: %s", trigger->name, failure());
}

static void act(struct trigger *trigger)
{
	autofree char *chunk = steal(trigger->chunk);
	struct firing firing = { trigger->acted, trigger->count, chunk,
				 trigger->cause ?: ++last_cause };
	u64 outer_cause = current_cause;

	trigger->acted = trigger->count;
	trigger->cause = 0;
	trigger->is_acting = true;
	current_cause = firing.cause;
	vector_for_each(action, &trigger->actions)
		run_action(trigger, *action, &firing);
	current_cause = outer_cause;
	trigger->is_acting = false;
}

static void act_when_due(void *opaque)
{
	struct trigger *trigger = opaque;

	trigger->is_due = false;
	act(trigger);
}

static void act_soon(struct trigger *trigger)
{
	if (trigger->is_due || trigger->count == trigger->acted)
		return;
	trigger->is_due = true;
	trigger->timer = trigger->timer ?: loop_timer(act_when_due, trigger);
	loop_set_timer(trigger->timer, AFTERMATH_NS, 0);
}

static void attend(void *unused)
{
	struct trigger *trigger;
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link)
		rotation_check_size(session);
	rounds++;
	cds_list_for_each_entry(trigger, &triggers, link) {
		if (trigger->matcher)
			check_matches(trigger);
		else if (is_on_usage(trigger))
			check_usage(trigger);
		else if (trigger->condition->type == CONDITION_CONSUMED)
			check_consumed(trigger);
		if (trigger->matcher && trigger->matcher->counting)
			act_soon(trigger);
		else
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
	enum condition_type type = chunk ? CONDITION_ROTATION_FINISHES : CONDITION_ROTATION_STARTS;
	u64 cause = current_cause ?: ++last_cause;
	struct trigger *trigger;

	cds_list_for_each_entry(trigger, &triggers, link) {
		if (trigger->condition->type != type || watched_session(trigger) != session)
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
	if (trigger->environment.target)
		session_release(&trigger->environment);
	loop_remove(trigger->timer);
	model_release(&trigger_model, &trigger->spec);
	free(trigger->chunk);
	free(trigger);
}

/*
 * Actions make system calls, and so fire the kernel's events and uprobes, which must not lead to
 * more actions. An interrupt that happens to land on the daemon is not its doing.
 */
static char *filter_without_daemon(const struct rule *rule)
{
	bool may_interrupt = rule_is(rule, RULE_TRACEPOINT) || rule_is(rule, RULE_KPROBE) ||
			     rule_is(rule, RULE_FUNCTION);

	return string_printf("(%s) && ($ctx.pid != %d || $ctx.procname != \"wisp*\"%s)",
			     rule->filter ?: "1", getpid(),
			     may_interrupt ? " || $ctx.interrupt" : "");
}

static void add_matching_rule(struct channel_spec *channel, const struct rule *wanted)
{
	struct rule *rule = *vector_add(&channel->rules) = model_clone(&rule_model, wanted);

	if (channel->domain == DOMAIN_KERNEL) {
		free(rule->filter);
		rule->filter = filter_without_daemon(wanted);
	}
}

static int start_matching(struct trigger *trigger)
{
	const struct condition_spec *condition = trigger->condition;
	struct session *environment = &trigger->environment, *session = NULL;
	struct session_settings settings = { trigger->name, .mode = MODE_COUNT,
					     .live_ns =
						     condition->rule->count ? 0 : MATCH_POLL_NS };
	struct channel_spec channel = { .domain = condition->domain.value,
					.enabled = true,
					.subbuf_size = 64 * KIB,
					.subbuf_count = 2 };
	int error;

	if (condition->in_session && !(session = watched_session(trigger)))
		return -ENOENT;
	if (session)
		settings.target_spec = session->target_spec;
	if (condition->since)
		add_matching_rule(&channel, condition->since);
	add_matching_rule(&channel, condition->rule);
	session_init(environment, &settings, &(struct peer){ .uid = trigger->owner.uid });
	error = target_find(environment->target);
	error = error ?:
			session_add_channel(environment, &channel, &environment->owner,
					    &trigger->matcher);
	error = error ?: session_start(environment);
	if (!error)
		channel_warn_of_rules(trigger->matcher, 0);
	rules_free(&channel.rules);
	return error;
}

int trigger_add(struct trigger_spec *spec, const struct peer *owner)
{
	struct trigger *trigger;
	int error;

	if (trigger_count == TRIGGERS_MAX)
		return fail(-E2BIG, "there are already %d triggers, the limit", TRIGGERS_MAX);
	if (spec->name && find(spec->name, owner))
		return fail(-EEXIST, "trigger '%s' exists; remove it or choose another name",
			    spec->name);
	for (int number = 0; !spec->name || find(spec->name, owner); number++) {
		free(spec->name);
		spec->name = string_printf("trigger%d", number);
	}
	spec->owner_uid = owner->uid;
	vector_for_each(action, &spec->actions)
		if ((*action)->type != ACTION_NOTIFY && !session_find((*action)->session))
			warn_user("%s will do nothing while %s",
				  action_types.names[(*action)->type], failure());
	trigger = copy_of(&(struct trigger){ .owner = *owner }, sizeof(*trigger));
	model_copy(&trigger_model, &trigger->spec, spec);
	error = spec->condition->type == CONDITION_EVENT ? start_matching(trigger) : 0;
	if (error) {
		KEEP_FAILURE();

		trigger_free(trigger);
		return error;
	}
	if (is_on_usage(trigger)) {
		trigger->timer = loop_timer(attend, NULL);
		loop_set_timer(trigger->timer, USAGE_POLL_NS, USAGE_POLL_NS);
	}
	cds_list_add_tail(&trigger->link, &triggers);
	WRITE_ONCE(trigger_count, trigger_count + 1);
	loop_poke(attention);
	return 0;
}

static void remove_trigger(struct trigger *trigger)
{
	cds_list_del(&trigger->link);
	WRITE_ONCE(trigger_count, trigger_count - 1);
	trigger_free(trigger);
}

/* A condition that could never hold must not pass for one that did not. */
static void hand_over_problems(struct trigger *trigger)
{
	struct session *session = watched_session(trigger);

	channel_tell_feeds(trigger->matcher, review);
	vector_for_each(rule, &trigger->matcher->rules) {
		autofree char *problem = rule_problem_text(*rule);

		if (session && problem && (*rule)->diagnosis.problem != PROBLEM_NOT_RECORDED)
			session_note(session, "in the trigger, %s", problem);
	}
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

void triggers_end_with(const struct session *session)
{
	struct trigger *trigger, *next;

	cds_list_for_each_entry_safe(trigger, next, &triggers, link) {
		if (!trigger->condition->in_session || trigger->is_acting ||
		    !string_is(trigger->condition->session, session->name))
			continue;
		if (trigger->matcher) {
			session_stop(&trigger->environment);
			check_matches(trigger);
			act(trigger);
			hand_over_problems(trigger);
		}
		remove_trigger(trigger);
	}
}

void triggers_describe(const struct peer *peer, struct message *result)
{
	struct trigger *trigger;

	cds_list_for_each_entry(trigger, &triggers, link) {
		trigger->fired.value = trigger->count;
		trigger->fired.given = true;
		if (may_see(trigger, peer))
			*vector_add(&result->triggers) =
				model_clone(&trigger_model, &trigger->spec);
	}
}

bool triggers_use_clock(const struct ctf_clock *clock)
{
	struct trigger *trigger;

	cds_list_for_each_entry(trigger, &triggers, link)
		if (trigger->matcher && trigger->environment.clock.created == clock->created)
			return true;
	return false;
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
