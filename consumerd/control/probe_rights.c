// SPDX-License-Identifier: MIT
#include "consumerd/control/probe_rights.h"

#include "common/base/error.h"
#include "consumerd/source/source.h"

static bool is_probe(const char *kind)
{
	static const char *const kinds[] = { "probe", "kprobe", "function", "userspace-probe" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (string_is(kind, kinds[i]))
			return true;
	return false;
}

static bool has_owners_rights(const struct session *session, const struct peer *peer)
{
	return !peer->uid || peer->uid == session->owner.uid;
}

int probe_rights_to_add(const struct session *session, const struct peer *peer,
			const json_t *holder)
{
	const json_t *rule;
	size_t i;

	json_array_foreach(json_object_get(holder, "rules"), i, rule)
		if (!has_owners_rights(session, peer) && is_probe(json_get_string(rule, "kind")))
			return fail(-EPERM,
				    "session '%s' is user %u's, who alone may add probes to it; "
				    "create your own",
				    session->name, session->owner.uid);
	return 0;
}

/* A rule that is off counts too, since its events may still be in the rings. */
int probe_rights_to_read(const struct session *session, const struct peer *reader)
{
	vector_for_each(channel, &session->channels)
		vector_for_each(rule, &(*channel)->rules)
			if (!has_owners_rights(session, reader) && is_probe((*rule)->kind))
				return fail(-EPERM,
					    "session '%s' has probes of user %u's, who alone may "
					    "say where its snapshots go",
					    session->name, session->owner.uid);
	return 0;
}
