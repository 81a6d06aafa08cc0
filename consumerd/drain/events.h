/* SPDX-License-Identifier: MIT */
/*
 * The schemas of one buffer's events, by id, and the functions that walk records with them. Sources
 * add to the table while drainers read it. It is under RCU, so a source never waits for a drainer's
 * slow write. It owns the schemas, which last as long as it does.
 */
#ifndef WISP_CONSUMERD_DRAIN_EVENTS_H
#define WISP_CONSUMERD_DRAIN_EVENTS_H

#include <pthread.h>

#include "common/ctf/schema.h"
#include "consumerd/drain/ring_reader.h"

/* Zeroed is empty. */
struct events {
	pthread_mutex_t adding;
	struct event_table *table;
};

/* Takes the schema, even when it fails. An id is declared once. */
int events_add(struct events *events, u16 id, struct ctf_schema *schema);
void events_free(struct events *events);

/* Or NULL. */
const struct ctf_schema *events_find(struct events *events, u16 id);
/* The one that was added as number @index, or NULL. */
const struct ctf_schema *events_in_order(struct events *events, u32 index, u16 *id);

/* Reads a record's header and returns its id. *@time goes from the previous record's to its own. */
static inline u16 record_take_header(struct cursor *record, u64 *time)
{
	u16 id = cursor_get(record, u16);
	u64 low = 0;

	if (id == WISP_LONG_HEADER) {
		id = cursor_get(record, u16);
		*time = cursor_get(record, u64);
	} else {
		cursor_copy(record, &low, WISP_SHORT_TIME_BITS / 8);
		*time += (low - *time) & ((1ULL << WISP_SHORT_TIME_BITS) - 1);
	}
	return id;
}

/* Which records of a span to keep: those in its last `bytes` that are later than `after`. */
struct keep {
	size_t bytes;
	u64 after;
};

#define KEEP_ALL ((struct keep){ SIZE_MAX })

/*
 * Validates a span's records, which nobody else may be changing, and trims the span to the valid
 * ones that @keep selects. Returns false if it had to cut invalid ones off the end.
 */
bool events_walk(struct events *events, const struct ctf_schema *contexts, struct ring_span *span,
		 struct keep keep);

/* Moves the span's first record to @first, if it is valid and not the only one. */
bool events_take_first(struct events *events, const struct ctf_schema *contexts,
		       struct ring_span *span, struct ring_span *first);

#endif
