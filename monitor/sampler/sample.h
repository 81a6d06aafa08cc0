/* SPDX-License-Identifier: MIT */
/*
 * A table of rows for each group: either the readings of one moment or the figures of one
 * interval. A group without labels has exactly one row. The sample owns its rows.
 */
#ifndef WISP_MONITOR_SAMPLER_SAMPLE_H
#define WISP_MONITOR_SAMPLER_SAMPLE_H

#include "common/base/map.h"
#include "monitor/sampler/catalog.h"

struct counter_table {
	VECTOR(struct counter_row *) rows; /* in the kernel's order */
	struct map by_key;		   /* owns them */
};

struct counter_sample {
	u64 boot_time; /* CLOCK_BOOTTIME */
	u64 wall_time; /* CLOCK_REALTIME */
	struct counter_table tables[COUNTER_GROUP_COUNT];
	char *reasons[COUNTER_COUNT]; /* why a counter is unknown in some row */
};

struct counter_sample *counter_sample_new(void);
void counter_sample_free(struct counter_sample *sample);
DEFINE_CLEANUP(struct counter_sample, counter_sample_free)
#define autosample __attribute__((cleanup(cleanup_counter_sample_free)))

/* Adds a row of unknown values with copies of @labels, or gives the row that has its key. */
void *counter_row_add(struct counter_sample *sample, enum counter_group_id group,
		      const char *const labels[]);
/* The same, with the labels of @row, which belongs to another sample; then with its values too. */
void *counter_row_like(struct counter_sample *sample, enum counter_group_id group, const void *row);
void *counter_row_copy(struct counter_sample *sample, enum counter_group_id group, const void *row);
/* The row with this first label, or NULL. @sample may be NULL. */
const void *counter_row_find(const struct counter_sample *sample, enum counter_group_id group,
			     const char *label);
const void *counter_row_match(const struct counter_sample *sample, enum counter_group_id group,
			      u64 key);

/* A counter's value in @row, of @group; or, if it is of another group, in that one's only row. */
static inline double counter_near(const struct counter_sample *sample, enum counter_group_id group,
				  const void *row, enum counter_id id)
{
	const struct counter *counter = &counter_catalog[id];

	return counter_value(counter->group == group ? row :
						       sample->tables[counter->group].rows.items[0],
			     counter);
}

static inline bool counter_group_is_single(enum counter_group_id group)
{
	return !counter_is_label(counter_first(group));
}

/* Typed access, by the group's name: row_add(sample, disk, "vda")->reads = 7. */
#define row_add(sample, group, ...)             \
	((struct group##_row *)counter_row_add( \
		sample, COUNTERS_##group, (const char *const[COUNTER_LABELS_MAX]){ __VA_ARGS__ }))
#define row_find(sample, group, label) \
	((const struct group##_row *)counter_row_find(sample, COUNTERS_##group, label))
#define row_of(sample, group) \
	((struct group##_row *)(sample)->tables[COUNTERS_##group].rows.items[0])

#define row_for_each(each, sample, group)                                                          \
	for (struct group##_row * each,                                                            \
	     **each##_at = (void *)(sample)->tables[COUNTERS_##group].rows.items,                  \
	     **each##_end =                                                                        \
		     each##_at ? each##_at + (sample)->tables[COUNTERS_##group].rows.count : NULL; \
	     each##_at != each##_end && (each = *each##_at); each##_at++)

/* Says why @counter is unknown. The first reason stands. */
__printf(3, 4) void counter_explain(struct counter_sample *sample, enum counter_id counter,
				    const char *format, ...);
const char *counter_reason(const struct counter_sample *sample, const struct counter *counter);

/* The caller frees the array, which ends with NULL. */
const void **counter_rows(const struct counter_sample *sample, enum counter_group_id group);
/* The same by falling value, the unknown last. */
const void **counter_rows_by(const struct counter_sample *sample, const struct counter *counter);

#endif
