/* SPDX-License-Identifier: MIT */
/*
 * A session and its parts, as clients ask for them and as the daemon reports them. doc/control.md
 * gives their JSON, and codec.h says who owns what.
 */
#ifndef WISP_COMMON_MODEL_SESSION_H
#define WISP_COMMON_MODEL_SESSION_H

#include "common/ctf/packet.h"
#include "common/model/context.h"
#include "common/model/rule.h"
#include "common/model/target.h"

#define CHANNEL_DEFAULT_NAME "channel0"
#define BLOCK_FOREVER (-1)

struct event_counts {
	u64 events;
	u64 lost;
	u64 gaps; /* of unknown size */
	u64 bytes;
};

typedef VECTOR(struct context *) context_list;

/* A size or timer of 0 leaves the choice to the daemon. */
struct channel_spec {
	char *name; /* NULL for CHANNEL_DEFAULT_NAME */
	enum domain domain;
	bool enabled;
	MAYBE(bool) overwrite; /* by default, only in a flight recorder */
	s64 subbuf_size;
	s64 subbuf_count;
	u64 switch_timer_ns;
	u64 read_timer_ns;
	s64 blocking_timeout_ns;
	struct ctf_file_limits files;
	context_list contexts;
	rule_list rules;

	struct {
		u64 events;
		u64 lost;
		u64 lost_packets;   /* sub-buffers that were overwritten unread */
		u64 held_events;    /* in a flight recorder's rings */
		u64 held_ns;	    /* how far back all of those reach; 0 if none has wrapped */
		bool shares_memory; /* the session's `memory` sizes its rings */
	} status;
};

/* Programs know only the ids of their own namespaces, which come first. */
enum tracked_attribute {
	TRACK_VPID,
	TRACK_VUID,
	TRACK_VGID,
	TRACK_PID,
	TRACK_UID,
	TRACK_GID,
	TRACKED_ATTRIBUTES
};

/* The ids that are tracked, or a change to them. */
struct tracker_spec {
	enum domain domain;
	enum tracked_attribute attribute;
	bool remove;
	bool all; /* in the place of `ids` */
	number_list ids;
};

struct output_spec {
	int id;	      /* these three are only for snapshots */
	char *name;   /* or NULL */
	u64 max_size; /* or 0 */
	char *url;
	json_t *options; /* its keys are the sink's */
};

enum rotation_setting {
	ROTATE_TIMER,
	ROTATE_SIZE,
	ROTATE_KEEP_SIZE,
	ROTATE_KEEP_AGE,
	ROTATION_SETTINGS
};

/* As a change, it sets those that are given. 0 is off. */
struct rotation_schedule {
	MAYBE(u64) settings[ROTATION_SETTINGS];
};

enum session_mode {
	MODE_NORMAL,
	MODE_SNAPSHOT,
	MODE_COUNT, /* only counts events, for a trigger; no request can ask for it */
};

enum clock_source {
	CLOCK_SOURCE_CYCLES,
	CLOCK_SOURCE_MONOTONIC
};

/* The part of a session that the daemon keeps as it was given. */
struct session_settings {
	char *name;
	bool active;
	enum session_mode mode;
	MAYBE(enum clock_source) clock_source;
	u64 live_ns;	/* if not 0, how often all is flushed */
	u64 memory;	/* for all its rings, or 0; see consumerd/session/budget.h */
	char *cpu_list; /* for the daemon's threads, or NULL */
	struct target_spec target_spec;
};

typedef VECTOR(struct tracker_spec *) tracker_list;

struct session_spec {
	EMBED(session_settings, settings);
	char *source; /* FILE:LINE, if it was read from a file */
	number_list tracer_pids;
	struct output_spec *output;
	VECTOR(struct output_spec *) snapshot_outputs;
	VECTOR(struct channel_spec *) channels;
	tracker_list trackers;
	struct rotation_schedule rotation;

	/* Only in results. */
	EMBED(event_counts, counts);
	u64 created_ns;
	u64 unread_bytes;
	u64 longest_pause_ns;
	u64 ring_bytes;
	bool clock_chosen; /* by the user */
	char *loss_cause;
	string_list environment; /* NAME=VALUE, for a launched target */
	string_list chunks;
	string_list snapshots_taken; /* the latest */
	string_list notes;
	string_list problems;
};

typedef VECTOR(struct session_spec *) session_list;

extern const struct enum_names tracked_attributes, clock_sources;
extern const struct model channel_model, tracker_model, output_model, snapshot_output_model,
	rotation_model, session_settings_model, session_model;
/* For where the enclosing request has the domain, and the channel's name. */
extern const struct model channel_settings_model, tracker_change_model;

/* Where the session writes, or NULL. Borrowed. */
const char *session_url(const struct session_spec *session);

/* Appends the context of that name, unless it is there already. */
int contexts_add(context_list *contexts, const char *name);

/* Appends the id that @text gives, as a number or as the name of a user or group. */
int tracker_add_id(struct tracker_spec *tracker, const char *text);

#endif
