/* SPDX-License-Identifier: MIT */
/*
 * A channel is a shape of rings, with the rules and contexts that fill them.
 * Its session owns it.
 */
#ifndef WISP_CONSUMERD_SESSION_CHANNEL_H
#define WISP_CONSUMERD_SESSION_CHANNEL_H

#include <urcu/list.h>

#include "common/ctf/packet.h"
#include "common/filter/compile.h"
#include "consumerd/drain/tally.h"
#include "common/model/rule.h"

#define CHANNEL_RULES_MAX 16384
#define CHANNEL_DEFAULT_NAME "channel0"
#define BLOCK_FOREVER (-1)

struct peer;

struct channel {
	struct session *session;
	char *name;
	enum domain domain;
	bool enabled;

	/* These never change while it has feeds. */
	struct wisp_geometry geometry; /* one level, for each possible CPU */
	bool sized_by_user;
	u64 switch_timer_ns;
	u64 read_timer_ns;
	s64 blocking_timeout_ns;
	struct ctf_file_limits files;

	VECTOR(struct rule *) rules;
	VECTOR(char *) contexts; /* as `add-context -t` spells them, with _ for - and : */
	VECTOR(struct feed *) feeds;
	struct cds_list_head buffers;
	struct tally *tallies;

	/* Its triggers': the fullest that a ring had been, and in which round of their checks. */
	u64 peak_usage;
	u64 peak_round;
};

/* An enum domain, or a failure. */
int domain_from_json(const json_t *json);

/* With its rules and contexts. No source hears of it before channel_update(). */
int channel_from_json(struct session *session, const json_t *json, const struct peer *peer,
		      struct channel **channel);
json_t *channel_json(const struct channel *channel);
void channel_free(struct channel *channel);

/* Adds a rule, or enables its twin. Neither of these tells the sources. */
int channel_add_rule(struct channel *channel, const json_t *json, const struct peer *peer);
void channel_add_context(struct channel *channel, const char *name);

/* Has the sources catch up with the channel. */
int channel_update(struct channel *channel);

/* For a channel that has never run: has its sources begin again with other rings. */
int channel_reshape(struct channel *channel, struct wisp_geometry shape);

/* Tells the user of each rule, from number @first on, that matches nothing known. */
void channel_warn_of_rules(struct channel *channel, size_t first);

bool channel_running(const struct channel *channel);
bool channel_has_context(const struct channel *channel, const char *name);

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
