/* SPDX-License-Identifier: MIT */
/*
 * A distribution in bounded memory. Each power of two that occurs is cut into 64 steps, so a
 * percentile is within 1% of the true one; count, sum, min and max are exact. Zeroed is empty.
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
	u64 **steps; /* for each bar; made as needed */

	/* The sum and the max, unless durations reach past the edges of a span. */
	u64 total;
	u64 longest;

	struct histogram *negative; /* the magnitudes of such values, which the rest leaves out */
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

/* @pool owns the memory that these allocate. */
void histogram_add(struct pool *pool, struct histogram *histogram, u64 value);
void histogram_add_negative(struct pool *pool, struct histogram *histogram, u64 magnitude);
/* A duration of which @part lies in a span. Only if it is @counted does it enter the distribution.
 */
void histogram_add_part(struct pool *pool, struct histogram *histogram, u64 value, u64 part,
			bool counted);

/* With the negative values. */
u64 histogram_count(const struct histogram *histogram);
wide_number histogram_total(const struct histogram *histogram);

/* The least value that @share of all values do not exceed, where none is negative. */
u64 histogram_percentile(const struct histogram *histogram, double share);

/* From the first bar that is not empty to the last. Gives how many. */
size_t histogram_bars(const struct histogram *histogram, struct bar *bars);
/* min, mean, the usual percentiles, max. */
void histogram_figures(const struct histogram *histogram, struct figure *figures);

#endif
