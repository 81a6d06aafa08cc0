/* SPDX-License-Identifier: MIT */
/*
 * The C declarations that catalog.def expands to: an id and a description for each group and
 * counter, and a struct for each group's rows, such as `struct disk_row { row; device; ... }`.
 *
 * Every value is a double. NAN is "unknown" and INFINITY is "no limit", so an unknown value spreads
 * through arithmetic, passes no threshold, and never turns into a zero.
 */
#ifndef WISP_MONITOR_SAMPLER_CATALOG_H
#define WISP_MONITOR_SAMPLER_CATALOG_H

#include <math.h>

#include "common/base/units.h"

/* A reading holds what the kernel says. A figure is what two readings say about their interval. */
enum counter_kind {
	/* Labels. Both are strings in a row; an id is a number in events and in JSON. */
	KIND_TEXT,
	KIND_ID,
	/* Totals, whose figure is a rate. Those with 32 in their name wrap. */
	KIND_EVENTS,
	KIND_EVENTS32,
	KIND_TRAFFIC,  /* bytes */
	KIND_TIME,     /* seconds; the figure is a percentage of the interval */
	KIND_TIME32,   /* the same, which the kernel counts in milliseconds */
	KIND_CPU_TIME, /* the same, which may step back but never starts over */
	/* Levels, whose figure is the later reading. */
	KIND_COUNT,
	KIND_NUMBER,
	KIND_SIZE,
	KIND_SECONDS,
	/* Figures that follow from other figures, and have no reading. */
	KIND_PERCENT,
	KIND_RATIO,
	KIND_DELAY, /* seconds */
};

enum counter_group_id {
#define GROUP(name, flags, meaning) COUNTERS_##name,
#include "monitor/sampler/catalog.def"
	COUNTER_GROUP_COUNT
};

enum counter_id {
	COUNTER_NONE,
#define VALUE(group, name, kind, meaning) COUNTER_##group##_##name,
#include "monitor/sampler/catalog.def"
	COUNTER_COUNT
};

/* A set of groups is a mask. */
#define COUNTERS_BIT(name) (1u << COUNTERS_##name)
#define COUNTERS_ALL ((1u << COUNTER_GROUP_COUNT) - 1)

#define counter_groups_for_each(group, mask)                                        \
	for (enum counter_group_id group = 0; group < COUNTER_GROUP_COUNT; group++) \
		if ((mask)&1u << group)

/* What each row starts with. Its labels follow, then its values. */
struct counter_row {
	u64 key;      /* the hash of the first label */
	u64 identity; /* differs when the key has passed to something else, as a pid does */
	u64 time;     /* when it was read, by CLOCK_BOOTTIME; 0 to go by the sample's time */
	u32 index;    /* in its table */
	bool fresh;   /* it began after the last reading, so its totals started from zero */
};

#define GROUP(name, flags, meaning) \
	struct name##_row {         \
		struct counter_row row;
#define LABEL(group, name, kind, meaning) const char *name;
#define VALUE(group, name, kind, meaning) double name;
/* clang-format off */
#define END(name) };
/* clang-format on */
#include "monitor/sampler/catalog.def"

/* A row of any group. Only the member for its own group may be used. */
union any_row {
#define GROUP(name, flags, meaning) struct name##_row name;
#include "monitor/sampler/catalog.def"
};

#define COUNTER_EVENT_PREFIX "counters:"
#define COUNTER_LABELS_MAX 3
#define GROUP_TRANSIENT 1 /* rows come and go too quickly to be time series */
#define GROUP_SPARSE 2	  /* idle rows are left out of the figures */

struct counter_group {
	const char *name;
	const char *meaning;
	unsigned int flags;
	size_t row_size;
};

struct counter {
	const char *name;
	const char *meaning;
	enum counter_group_id group;
	enum counter_kind kind;
	size_t offset;
	bool brief;
};

extern const struct counter_group counter_groups[COUNTER_GROUP_COUNT];
extern const struct counter counter_catalog[COUNTER_COUNT];

const struct counter *counter_first(enum counter_group_id group);

#define counter_for_each(each, group_id)                           \
	for (const struct counter *each = counter_first(group_id); \
	     each < counter_catalog + COUNTER_COUNT && each->group == (group_id); each++)

static inline bool counter_is_label(const struct counter *counter)
{
	return counter->kind <= KIND_ID;
}

static inline const struct counter *counter_first_value(enum counter_group_id group)
{
	const struct counter *counter = counter_first(group);

	while (counter_is_label(counter))
		counter++;
	return counter;
}

static inline bool counter_is_total(const struct counter *counter)
{
	return counter->kind >= KIND_EVENTS && counter->kind <= KIND_CPU_TIME;
}

static inline bool counter_is_derived(const struct counter *counter)
{
	return counter->kind >= KIND_PERCENT;
}

static inline bool counter_is_metric(const struct counter *counter)
{
	return !counter_is_label(counter) && !counter_is_derived(counter) &&
	       !(counter_groups[counter->group].flags & GROUP_TRANSIENT);
}

static inline double *counter_place(void *row, const struct counter *counter)
{
	return (double *)((char *)row + counter->offset);
}

static inline double counter_value(const void *row, const struct counter *counter)
{
	return *(const double *)((const char *)row + counter->offset);
}

static inline const char *counter_label(const void *row, const struct counter *counter)
{
	return *(const char *const *)((const char *)row + counter->offset);
}

/* Adds to a value that may still be unknown. */
static inline void counter_add(double *place, double value)
{
	if (!isnan(value))
		*place = isnan(*place) ? value : *place + value;
}

/* Rounds to six decimals: no figure is more precise, and short ones are easier to read. */
static inline double counter_round(double figure)
{
	return figure < 1e9 ? round(figure * 1e6) / 1e6 : round(figure);
}

struct counter_name {
	char text[64];
};

/* A figure's name in events and JSON, which ends in its unit: "read_bytes_per_s". */
struct counter_name counter_field_name(const struct counter *counter);
/* With its group in front: "disk.read_bytes_per_s". */
struct counter_name counter_full_name(const struct counter *counter);
/* A reading's name for Prometheus: "wisp_disk_read_bytes_total". */
struct counter_name counter_metric_name(const struct counter *counter);
/* A figure for people: "1.5 MiB/s", "12%", "unknown". */
struct shown counter_show(enum counter_kind kind, double figure);

/* These give a negative errno, or NULL, with the error line set. */
int counter_group_find(const char *name);
int counter_groups_parse(const char *list, u32 *groups); /* "cpu,disk" or "all" */
const struct counter *counter_find(const char *name);	 /* "disk.busy_percent", "disk.busy" */

#endif
