/* SPDX-License-Identifier: MIT */
/*
 * A source turns rules into events in buffers. It is one TABLE_ROW(source, name).
 *
 * A feed is one source working for one channel. It is made when the source first takes something
 * of the channel, and lasts as long as the session. All calls come from the control thread.
 */
#ifndef WISP_CONSUMERD_SOURCE_SOURCE_H
#define WISP_CONSUMERD_SOURCE_SOURCE_H

#include "common/base/table.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/session.h"

struct feed {
	const struct source *source;
	struct channel *channel;
	void *state; /* the source's own; NULL at first */
};

struct source {
	/* Beyond one, how many rings of the channel's size it takes for each CPU. */
	u32 extra_rings;

	/* Whether it serves @rule. With NULL: whether it serves the channel even without rules. */
	bool (*takes)(const struct channel *channel, const struct rule *rule);

	/*
	 * Makes the world match the channel: its rules, contexts and trackers, and
	 * channel_running(). It is called after every change, so also to start and to stop; after
	 * a stop, all that was recorded must be in the buffers. It should refuse a bad rule or
	 * context at once, running or not. After a failure, the change is undone and it is called
	 * again.
	 */
	int (*update)(struct feed *feed);

	/* Optional. Every feed of the channel has been updated. */
	void (*updated)(struct feed *feed);

	/* Optional. The buffers are about to be read whole, so put in them what is on its way. */
	void (*flush)(struct feed *feed);

	/*
	 * Optional. A chunk has just begun, or a snapshot is about to be taken, or the user asked:
	 * write again what a reader needs to know of the past, such as a state dump.
	 */
	void (*restate)(struct feed *feed);

	/* Optional. Brings each rule's `problem` up to date, for a warning or a status. */
	void (*review)(struct feed *feed);

	/*
	 * Optional, with the top @folder of its buffers' sub-traces. After an update that leaves
	 * the channel running, appends to @rules what it now records, trackers aside, as
	 * {"events": PATTERNS} or {"events": PATTERNS, "filter": EXPRESSION}. The patterns are over
	 * the names as recorded; see "Coverage" in doc/architecture.md. Without it, the feed covers
	 * "*". Classes that a later update declares are taken out of an earlier "*" for it.
	 */
	void (*coverage)(struct feed *feed, json_t *rules);
	const char *folder;

	/* After a stop. It destroys its buffers and frees its state. */
	void (*release)(struct feed *feed);

	/* Optional. Before the daemon's first request, and after its last session. */
	int (*start_up)(void);
	void (*shut_down)(void);
};

TABLE_DECLARE(source);

/* Whether the feed should be recording @rule, once its channel runs. */
static inline bool feed_wants(const struct feed *feed, const struct rule *rule)
{
	return rule->enabled && feed->source->takes(feed->channel, rule);
}

/* Adds a line to the answer to the request being served, if there is one. */
__printf(1, 2) void warn_user(const char *format, ...);

#endif
