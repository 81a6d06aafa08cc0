/* SPDX-License-Identifier: MIT */
/*
 * What a counting channel has: the ways in which its rules count, each with a number that cells
 * carry (core/tally.h). Those outlast the rules, and any thread may look them up. The channel owns
 * it.
 */
#ifndef WISP_CONSUMERD_DRAIN_COUNTING_H
#define WISP_CONSUMERD_DRAIN_COUNTING_H

#include <pthread.h>
#include <urcu/list.h>

#include "common/base/map.h"
#include "common/model/rule.h"
#include "consumerd/drain/series.h"

struct channel;

struct counting {
	pthread_mutex_t lock;
	VECTOR(struct count_spec *) specs; /* under that */
	struct series_table series;	   /* likewise */
	struct map numbers;		   /* by rule; for the control thread */
	struct cds_list_head tables;	   /* the buffers that hold cells */
	u64 started;			   /* on the session's clock, when it last did */
	bool running;
	u64 hits; /* in all the rows so far */
};

struct counting *counting_new(void);
void counting_free(struct counting *counting); /* takes NULL too */

/* Before the sources hear of a change to the channel: notes a start, and wakes the drainers. */
void counting_follow(struct channel *channel);

/* For the control thread. The host sets the sizes and signs, and the flags for the value's type. */
struct wisp_tally counting_tally(const struct channel *channel, const struct rule *rule);

/* Or NULL. It lasts as long as the channel. */
const struct count_spec *counting_spec(struct counting *counting, u32 number);

#endif
