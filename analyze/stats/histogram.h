/* SPDX-License-Identifier: MIT */
/*
 * A log-linear histogram in bounded memory. Each power of two in use has 64 buckets, so percentiles
 * are accurate to 1%. The count, sum, min and max are exact. Zeroed is empty.
 */
#ifndef WISP_ANALYZE_STATS_HISTOGRAM_H
#define WISP_ANALYZE_STATS_HISTOGRAM_H

#include "reader/pool.h"

#define HISTOGRAM_POWERS 65 /* zero, and each power of two */
#define HISTOGRAM_BARS (2 * HISTOGRAM_POWERS)
#define HISTOGRAM_FIGURES 7

struct histogram {
	u64 count;
	u64 sum;
	u64 min;
	u64 max;
	u64 **steps; /* the buckets of each power of two; allocated as needed */

	/* Like `sum` and `max`, but these include durations that cross the span's edges. */
	u64 total;
	u64 longest;

	struct histogram *negative; /* the magnitudes of negative values, kept apart; or NULL */
};

typedef __int128 wide_number;

struct bar {
	wide_number from;
	wide_number below;
	u64 count;
	double height; /* 1 for the tallest */
};

struct figure {
	const char *name;
	wide_number value;
	bool known;
};

/* Several values that are close to each other. */
struct many {
	u64 count, sum, min, max;
};

/* @pool owns the memory that these allocate. */
void histogram_add(struct pool *pool, struct histogram *histogram, u64 value);
/* Their mean decides their bucket. */
void histogram_add_many(struct pool *pool, struct histogram *histogram, struct many values);
void histogram_add_negative(struct pool *pool, struct histogram *histogram, struct many magnitudes);
/* Adds a duration, of which @part is in the span. It enters the buckets only if @counted. */
void histogram_add_part(struct pool *pool, struct histogram *histogram, u64 value, u64 part,
			bool counted);

/* These include the negative values. */
u64 histogram_count(const struct histogram *histogram);
wide_number histogram_total(const struct histogram *histogram);

/* The least value that @share of all values do not exceed. It ignores negative values. */
u64 histogram_percentile(const struct histogram *histogram, double share);

/* Stores a bar per power of two, from the lowest in use to the highest. Returns how many. */
size_t histogram_bars(const struct histogram *histogram, struct bar *bars);
/* Stores the min, mean, p50, p90, p99, p999 and max. */
void histogram_figures(const struct histogram *histogram, struct figure *figures);

#endif
