// SPDX-License-Identifier: MIT
#include "consumerd/session/privilege.h"

#include <unistd.h>

#include "common/base/error.h"

static bool is_allowed(const struct session *session, const struct peer *peer,
		       enum privilege privilege)
{
	if (!peer->uid || privilege == PRIVILEGE_ANY_CLIENT)
		return true;
	return peer->uid == (privilege == PRIVILEGE_SESSION_OWNER ? session->owner.uid : geteuid());
}

int privilege_to_add(const struct session *session, const struct peer *peer,
		     const struct rule *rule)
{
	const struct rule_kind *kind = rule->kind;

	if (is_allowed(session, peer, kind->privilege))
		return 0;
	if (kind->privilege != PRIVILEGE_SESSION_OWNER)
		return fail(-EPERM, "only root may add a %s rule in root's daemon", kind->name);
	return fail(-EPERM,
		    "session '%s' is user %u's, who alone may add probes to it; create your own",
		    session->name, session->owner.uid);
}

static int may_read_rule(const struct session *session, const struct peer *reader,
			 const struct rule_kind *kind)
{
	if (is_allowed(session, reader, kind->privilege))
		return 0;
	if (kind->privilege != PRIVILEGE_SESSION_OWNER)
		return fail(-EPERM,
			    "session '%s' has a %s rule, so only root may say where its "
			    "snapshots go",
			    session->name, kind->name);
	return fail(-EPERM,
		    "session '%s' has probes of user %u's, who alone may say where its "
		    "snapshots go",
		    session->name, session->owner.uid);
}

/* A rule that is off counts too, since its events may still be in the rings. */
int privilege_to_read(const struct session *session, const struct peer *reader)
{
	int error = 0;

	vector_for_each(channel, &session->channels)
		vector_for_each(rule, &(*channel)->rules)
			error = error ?: may_read_rule(session, reader, (*rule)->kind);
	return error;
}
