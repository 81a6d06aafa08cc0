/* SPDX-License-Identifier: MIT */
/* How a rule counts its events at the source, in place of recording them. Its rule owns it. */
#ifndef WISP_COMMON_MODEL_COUNT_H
#define WISP_COMMON_MODEL_COUNT_H

#include "common/model/codec.h"

#define COUNT_KEYS_MAX 8
#define COUNT_PAIR_MAX 2
#define COUNTS_CHANNEL "counts" /* for rules that name no channel */

/* A row of counts is the event COUNTED_PREFIX + NAME. Its fields are the keys, and then these. */
#define COUNTED_PREFIX "count:"
#define COUNTED_HITS "hits"
#define COUNTED_DURATION "duration" /* what is summed, for a rule that ends a timer */
#define COUNTED_ANNOUNCER "announcer"

/* In the order of enum wisp_role. */
enum count_role {
	COUNT_HITS,
	COUNT_ANNOUNCE,
	COUNT_START,
	COUNT_END,
};

struct count_spec {
	enum count_role role;
	string_list by; /* fields or contexts */
	char *of;	/* a field to sum, or NULL */
	bool histogram;

	char *timer;	  /* rules of one channel that name the same pair up */
	string_list pair; /* the fields that an end shares with its start; with none, the thread */
	bool nests;
	u64 least_ns;
};

extern const struct model count_model;

bool count_same(const struct count_spec *a, const struct count_spec *b);

/* What is summed, or NULL. */
static inline const char *count_value_name(const struct count_spec *count)
{
	return count->role == COUNT_END ? COUNTED_DURATION : count->of;
}

/* What a row calls the key. */
const char *count_key_name(const char *key);
/* Whether its rows have a key of that name. */
bool count_has_key(const struct count_spec *count, const char *name);

enum {
	KEY_MISSING = -1,
	KEY_IMPLIED = -2, /* each row has it anyway, or gets it last */
};

/*
 * What a key stands for in an event that has no field of that name: one of the above, or the number
 * of a context that @sources have. "$ctx.NAME" is never a field.
 */
int count_key_context(const struct count_spec *count, const char *key, u32 sources);

/* As `wisp status` shows it. The caller frees it. */
char *count_describe(const struct count_spec *count);

#endif
