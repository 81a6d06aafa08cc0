// SPDX-License-Identifier: MIT
#include "common/model/trigger.h"

#include "common/base/error.h"

const struct enum_names condition_types = {
	(const char *const[]){ "event-rule-matches", "channel-buffer-usage-ge",
			       "channel-buffer-usage-le", "session-consumed-size-ge",
			       "session-rotation-starts", "session-rotation-finishes", "manual",
			       NULL },
	"'%s' is not a condition; see 'wisp add-trigger --help'",
};

const struct enum_names action_types = {
	(const char *const[]){ "notify", "start-session", "stop-session", "rotate-session",
			       "snapshot-session", NULL },
	"'%s' is not an action; there are notify, start-session, stop-session, rotate-session and "
	"snapshot-session",
};

static const struct model_member condition_members[] = {
	MEMBER(condition_spec, type, ENUM, IS_REQUIRED, .names = &condition_types),
	MEMBER_AS("domain", condition_spec, domain.value, ENUM, IS_MAYBE, .names = &domains),
	MEMBER(condition_spec, session, STRING, IS_SPARSE),
	MEMBER(condition_spec, channel, STRING, IS_SPARSE),
	MEMBER(condition_spec, rule, POINTER, IS_SPARSE, &rule_model),
	MEMBER(condition_spec, since, POINTER, IS_SPARSE, &rule_model),
	MEMBER(condition_spec, in_session, BOOL, IS_SPARSE),
	MEMBER_AS("threshold_ratio", condition_spec, threshold_ratio.value, REAL, IS_MAYBE),
	MEMBER_AS("threshold_size", condition_spec, threshold_size.value, UNSIGNED, IS_MAYBE),
	{},
};

static int check_threshold(const struct condition_spec *condition)
{
	double ratio = condition->threshold_ratio.value;

	if (condition->type == CONDITION_CONSUMED && condition->threshold_ratio.given)
		return fail(-EINVAL,
			    "--threshold-ratio is for a buffer; give --threshold-size SIZE");
	if (condition->threshold_ratio.given ? ratio < 0 || ratio > 1 :
					       !condition->threshold_size.given)
		return fail(-EINVAL, "this condition needs --threshold-size SIZE, or for a buffer "
				     "--threshold-ratio from 0 to 1");
	return 0;
}

static int check_condition(const void *object)
{
	const struct condition_spec *condition = object;
	enum condition_type type = condition->type;
	bool on_usage = type == CONDITION_USAGE_GE || type == CONDITION_USAGE_LE;

	if ((on_usage || type == CONDITION_EVENT) && !condition->domain.given)
		return enum_parse(&domains, NULL);
	if (condition->in_session && !condition->session)
		return fail(-EINVAL, "this condition needs --session NAME");
	if (type == CONDITION_EVENT)
		return condition->rule ? 0 : fail(-EINVAL, "this condition needs a rule");
	if ((on_usage || type == CONDITION_CONSUMED) && check_threshold(condition))
		return -EINVAL;
	if (type != CONDITION_MANUAL && !condition->session)
		return fail(-EINVAL, "this condition needs --session NAME");
	return 0;
}

const struct model condition_model = { "condition", sizeof(struct condition_spec),
				       condition_members, NULL, check_condition };

static const struct model_member action_members[] = {
	MEMBER(action_spec, type, ENUM, IS_REQUIRED, .names = &action_types),
	MEMBER_AS("name", action_spec, snapshot.name, STRING, IS_SPARSE),
	MEMBER_AS("url", action_spec, snapshot.url, STRING, IS_SPARSE),
	MEMBER_AS("options", action_spec, snapshot.options, JSON, IS_SPARSE),
	MEMBER(action_spec, session, STRING, IS_SPARSE),
	MEMBER_AS("max_size", action_spec, snapshot.max_size, UNSIGNED, IS_SPARSE),
	MEMBER(action_spec, every, UNSIGNED, IS_SPARSE),
	MEMBER(action_spec, once_after, UNSIGNED, IS_SPARSE),
	MEMBER(action_spec, at_most, UNSIGNED, IS_SPARSE),
	MEMBER(action_spec, runs, UNSIGNED, IS_SPARSE | NOT_IN_REQUEST),
	{},
};

static int check_action(const void *object)
{
	const struct action_spec *action = object;

	if (action->type != ACTION_NOTIFY && !action->session)
		return fail(-EINVAL, "the action %s needs a session's name",
			    action_types.names[action->type]);
	return 0;
}

const struct model action_model = { "action", sizeof(struct action_spec), action_members, NULL,
				    check_action };

static const struct model_member trigger_members[] = {
	MEMBER(trigger_spec, name, STRING),
	MEMBER(trigger_spec, condition, POINTER, IS_REQUIRED, &condition_model),
	MEMBER(trigger_spec, actions, POINTER, IS_LIST, &action_model),
	MEMBER(trigger_spec, owner_uid, UNSIGNED, NOT_IN_REQUEST),
	MEMBER_AS("fired", trigger_spec, fired.value, UNSIGNED, NOT_IN_REQUEST | IS_MAYBE),
	{},
};

static int check_trigger(const void *object)
{
	const struct trigger_spec *trigger = object;

	return trigger->actions.count ? 0 : fail(-EINVAL, "a trigger needs an --action");
}

const struct model trigger_model = { "trigger", sizeof(struct trigger_spec), trigger_members, NULL,
				     check_trigger };
