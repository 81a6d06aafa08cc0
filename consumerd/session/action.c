// SPDX-License-Identifier: MIT
#include "consumerd/session/action.h"

#include "common/base/error.h"
#include "consumerd/control/server.h"
#include "consumerd/session/rotation.h"
#include "consumerd/session/snapshot.h"
#include "consumerd/source/source.h"

static int start(struct session *session, const json_t *action, const struct firing *firing)
{
	return session->active ? 0 : session_start(session);
}

static int stop(struct session *session, const json_t *action, const struct firing *firing)
{
	session_stop(session);
	return 0;
}

static int rotate_now(struct session *session, const json_t *action, const struct firing *firing)
{
	return rotate_once_for(session, firing->cause);
}

static int snapshot(struct session *session, const json_t *action, const struct firing *firing)
{
	json_auto_t *taken = json_array();

	return snapshot_record(session, action, firing->owner, taken);
}

static const struct action_type {
	const char *name;
	int (*on_session)(struct session *session, const json_t *action,
			  const struct firing *firing);
} types[] = {
	{ "notify" },
	{ "start-session", start },
	{ "stop-session", stop },
	{ "rotate-session", rotate_now },
	{ "snapshot-session", snapshot },
};

static const struct action_type *type_of(const json_t *action)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (string_is(types[i].name, json_get_string(action, "type")))
			return &types[i];
	return NULL;
}

int action_check(const json_t *action)
{
	const struct action_type *type = type_of(action);

	if (!type)
		return fail(-EINVAL,
			    "'%s' is not an action; there are notify, start-session, "
			    "stop-session, rotate-session and snapshot-session",
			    json_get_string(action, "type") ?: "");
	if (type->on_session && !json_get_string(action, "session"))
		return fail(-EINVAL, "the action %s needs a session's name", type->name);
	if (type->on_session && !session_find(json_get_string(action, "session")))
		warn_user("%s will do nothing while %s", type->name, failure());
	if (json_get_integer(action, "every") < 0 || json_get_integer(action, "once_after") < 0)
		return fail(-EINVAL, "a rate policy needs a number above 0");
	return 0;
}

/* How many of the firings the rate policy lets through. */
static u64 times_due(const json_t *action, const struct firing *firing)
{
	u64 every = json_get_integer(action, "every") ?: 1;
	u64 once_after = json_get_integer(action, "once_after");

	if (once_after)
		return firing->before < once_after && once_after <= firing->after;
	return firing->after / every - firing->before / every;
}

void action_run(const json_t *action, const struct firing *firing)
{
	const struct action_type *type = type_of(action);
	u64 times = times_due(action, firing);
	struct session *session;

	if (!times)
		return;
	if (!type->on_session) {
		json_auto_t *notification = json_pack("{ss,sI,ss*}", "trigger", firing->trigger,
						      "times", times, "chunk", firing->chunk);

		server_notify(notification, firing->owner->uid);
		return;
	}
	session = session_find(json_get_string(action, "session"));
	if (session && type->on_session(session, action, firing))
		session_note(session, "trigger '%s' failed: %s", firing->trigger, failure());
}
