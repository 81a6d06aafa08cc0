/* SPDX-License-Identifier: MIT */
/* Turns a trace's counter events back into samples of figures. Other events are passed over. */
#ifndef WISP_MONITOR_REPLAY_H
#define WISP_MONITOR_REPLAY_H

#include "monitor/sampler/sample.h"
#include "reader/filter.h"

struct replay {
	struct trace *trace;	     /* borrowed */
	struct event_filter *filter; /* borrowed, or NULL; for the groups that have its fields */
	u32 groups;

	/* Private; zeroed at first. */
	struct counter_sample *open;
	VECTOR(struct replay_class) classes; /* by the class's index */
};

/* NULL at the end. The caller frees it. */
struct counter_sample *replay_next(struct replay *replay);
void replay_free(struct replay *replay);
#define autoreplay __attribute__((cleanup(replay_free)))

#endif
