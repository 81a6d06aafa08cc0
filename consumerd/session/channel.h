/* SPDX-License-Identifier: MIT */
/*
 * A channel is a shape of rings, with the rules and contexts that fill them.
 * Its session owns it.
 */
#ifndef WISP_CONSUMERD_SESSION_CHANNEL_H
#define WISP_CONSUMERD_SESSION_CHANNEL_H

#include <urcu/list.h>

#include "common/filter/compile.h"
#include "common/model/session.h"
#include "consumerd/drain/counting.h"
#include "consumerd/drain/tally.h"

#define CHANNEL_RULES_MAX 16384

struct peer;
struct source;

struct channel {
	struct session *session;
	EMBED(channel_spec, spec);

	/* These never change while it has feeds. */
	struct wisp_geometry geometry; /* one level, for each possible CPU */
	bool sized_by_user;

	VECTOR(struct feed *) feeds;
	struct cds_list_head buffers;
	struct tally *tallies;
	struct counting *counting; /* NULL unless its first rule counts, and so all do */

	/* Its triggers': the fullest that a ring had been, and in which round of their checks. */
	u64 peak_usage;
	u64 peak_round;
};

/* Takes only the name and the settings of @spec. Its rings have no shape yet. */
struct channel *channel_new(struct session *session, const struct channel_spec *spec);
/* Sizes it, and adds the rules and contexts of @spec. Sources hear of it in channel_update(). */
int channel_configure(struct channel *channel, const struct channel_spec *spec,
		      const struct peer *peer);
/* A copy of its settings and rules, with its counts so far. The caller deletes it. */
struct channel_spec *channel_describe(const struct channel *channel);
void channel_release_feeds(struct channel *channel);
void channel_free(struct channel *channel);

/* Adds a copy of a rule, or enables an equal one. It does not tell the sources. */
int channel_add_rule(struct channel *channel, const struct rule *rule, const struct peer *peer);

/* Has the sources catch up with the channel. */
int channel_update(struct channel *channel);

/* For a channel that has never run: has its sources begin again with other rings. */
int channel_reshape(struct channel *channel, struct wisp_geometry shape);

/* Has the sources, and then the counts, put in the buffers all that is on its way. */
void channel_flush(struct channel *channel);

/* Tells the user of each rule, from number @first on, that matches nothing known. */
void channel_warn_of_rules(struct channel *channel, size_t first);

bool channel_uses(const struct channel *channel, const struct source *source);
bool channel_running(const struct channel *channel);
bool channel_has_context(const struct channel *channel, int number);

/*
 * The rule's filter, joined with what the session tracks: $ctx.pid, vpid, uid, vuid, gid or vgid.
 * NULL takes every event. The caller frees it.
 */
int channel_filter(const struct channel *channel, const struct rule *rule,
		   struct wisp_filter **filter);

/* Calls an optional operation of each feed's source. */
#define channel_tell_feeds(channel, operation)    \
	vector_for_each(told_, &(channel)->feeds) \
		if ((*told_)->source->operation)  \
	(*told_)->source->operation(*told_)

#endif
