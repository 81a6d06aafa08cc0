/* SPDX-License-Identifier: MIT */
/* How a recorder (recorder.h) counts one type of event for one rule, as core/tally.h describes. */
#ifndef WISP_CONSUMERD_CAPTURE_ORIGIN_COUNT_H
#define WISP_CONSUMERD_CAPTURE_ORIGIN_COUNT_H

#include "consumerd/capture/recorder.h"

/* A context, a field, or neither. */
struct origin_part {
	int context; /* its number, or -1 */
	struct ctf_position position;
};

struct origin_count {
	struct recorder_filters filter;
	struct wisp_tally tally;
	struct origin_part numbers[WISP_NUMBERS], keys[COUNT_KEYS_MAX];
	u32 key_count;
};

/* Fills in all but the filter's program. Fails, with the reason, if @schema cannot be counted so.
 */
int origin_count_bind(struct origin_count *bound, const struct channel *channel,
		      const struct rule *rule, const struct ctf_schema *schema);

void origin_count_hit(const struct origin_count *bound, struct buffer *buffer,
		      const struct origin *origin, u16 id, struct cursor fields);

#endif
