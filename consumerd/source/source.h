/* SPDX-License-Identifier: MIT */
/*
 * A source turns rules into events in buffers. It is one TABLE_ROW(source, name).
 *
 * A feed is one source working for one channel. The channel makes it when a rule first needs that
 * source, and keeps it to the end. All calls come from the control thread.
 */
#ifndef WISP_CONSUMERD_SOURCE_SOURCE_H
#define WISP_CONSUMERD_SOURCE_SOURCE_H

#include "common/base/table.h"
#include "consumerd/capture/target.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/session.h"

struct feed {
	const struct source *source;
	struct channel *channel;
	struct target *target; /* the session's */
	void *state;	       /* the source's own; NULL at first */
};

struct source {
	/* The kind of rule that it serves. Without one, mechanism_for() picks it by its name. */
	const struct rule_kind *kind;
	const char *name;
	/* The top folder of its sub-traces, as in its buffers' specs. */
	const char *folder;
	/* Beyond one, how many rings of the channel's size it takes for each CPU. */
	u32 extra_rings;
	const void *data; /* for its operations, if several sources share them */

	/*
	 * Makes the world match the channel: its rules, contexts and trackers, and
	 * channel_running(). It is called after every change, so also to start and to stop; after
	 * a stop, all that was recorded must be in the buffers. It should refuse a bad rule or
	 * context at once, running or not. After a failure, the change is undone and it is called
	 * again.
	 */
	int (*update)(struct feed *feed);

	/* Optional. The buffers are about to be read whole, so put in them what is on its way. */
	void (*flush)(struct feed *feed);

	/*
	 * Optional. A chunk has just begun, or a snapshot is about to be taken, or the user asked:
	 * write again what a reader needs to know of the past, such as a state dump.
	 */
	void (*restate)(struct feed *feed);

	/* Optional. Calls rule_diagnose() for each rule, for a warning or a status. */
	void (*review)(struct feed *feed);

	/*
	 * Optional. After an update that leaves the channel running, says with coverage_add() which
	 * events it now records, and with which filters; see "Coverage" in doc/trace-format.md.
	 * Without it, the feed claims to record all events of its sub-trace, unfiltered.
	 */
	void (*coverage)(struct feed *feed, json_t *rules);

	/* After a stop. It destroys its buffers and frees its state. */
	void (*release)(struct feed *feed);

	/* Optional. Before the daemon's first request, and after its last session. */
	int (*start_up)(void);
	void (*shut_down)(void);
};

TABLE_DECLARE(source);

/* The sources that record a rule. */
struct mechanism {
	const struct source *main;     /* NULL if none can */
	const struct source *fallback; /* for what the main one cannot reach, or NULL */
};

/* With a NULL @rule: the sources that the channel needs even without rules. */
struct mechanism mechanism_for(const struct channel *channel, const struct rule *rule);
/* Whether @source is either of those. */
bool mechanism_uses(const struct channel *channel, const struct rule *rule,
		    const struct source *source);

/* Whether the feed should be recording @rule, once its channel runs. */
bool feed_wants(const struct feed *feed, const struct rule *rule);
/* Whether it is the fallback for its channel's rules. */
bool feed_is_fallback(const struct feed *feed);

/* Adds a line to the answer to the request being served, if there is one. */
__printf(1, 2) void warn_user(const char *format, ...);

#endif
