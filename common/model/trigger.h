/* SPDX-License-Identifier: MIT */
/* A trigger: when its condition holds, its actions run. codec.h says who owns what. */
#ifndef WISP_COMMON_MODEL_TRIGGER_H
#define WISP_COMMON_MODEL_TRIGGER_H

#include "common/model/session.h"

enum condition_type {
	CONDITION_EVENT,
	CONDITION_USAGE_GE,
	CONDITION_USAGE_LE,
	CONDITION_CONSUMED,
	CONDITION_ROTATION_STARTS,
	CONDITION_ROTATION_FINISHES,
	CONDITION_MANUAL, /* only the request `fire-trigger` makes it hold */
};

struct condition_spec {
	enum condition_type type;
	MAYBE(enum domain) domain;
	char *session;
	char *channel;
	struct rule *rule;
	struct rule *since; /* starts the timer that `rule` ends; or NULL */
	bool in_session; /* the events are of the session's target, and the trigger ends with it */
	MAYBE(double) threshold_ratio;
	MAYBE(u64) threshold_size;
};

enum action_type {
	ACTION_NOTIFY,
	ACTION_START,
	ACTION_STOP,
	ACTION_ROTATE,
	ACTION_SNAPSHOT,
};

struct action_spec {
	enum action_type type;
	char *session;
	struct output_spec snapshot;
	u64 every; /* the rate policy; both are 0 for every time */
	u64 once_after;
	u64 at_most; /* runs, or 0 for any number */
	u64 runs;    /* only in results */
};

struct trigger_spec {
	char *name;
	struct condition_spec *condition;
	VECTOR(struct action_spec *) actions;

	/* Only in results. */
	uid_t owner_uid;
	MAYBE(u64) fired;
};

extern const struct enum_names condition_types, action_types;
extern const struct model condition_model, action_model, trigger_model;

#endif
