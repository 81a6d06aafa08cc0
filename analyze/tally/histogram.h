/* SPDX-License-Identifier: MIT */
/*
 * A distribution in bounded memory. Each power of two that occurs is cut into 64 steps, so a
 * percentile is within 1% of the true one; count, sum, min and max are exact. Zeroed is empty.
 */
#ifndef WISP_ANALYZE_TALLY_HISTOGRAM_H
#define WISP_ANALYZE_TALLY_HISTOGRAM_H

#include "analyze/tally/map.h"

#define HISTOGRAM_BARS 65 /* zero, and each power of two */
#define HISTOGRAM_FIGURES 7

struct histogram {
	u64 count;
	u64 sum;
	u64 min;
	u64 max;
	u64 **steps; /* for each bar; made as needed */
};

struct bar {
	u64 from;
	u64 below;
	u64 count;
	double height; /* 1 for the tallest */
};

struct figure {
	const char *name;
	u64 value;
};

void histogram_add(struct histogram *histogram, u64 value);
void histogram_free(struct histogram *histogram);
/* Frees a map whose values each start with a histogram. */
void histograms_free(struct map *map);

/* The least value that @share of all values do not exceed. */
u64 histogram_percentile(const struct histogram *histogram, double share);

/* From the first bar that is not empty to the last. Gives how many. */
size_t histogram_bars(const struct histogram *histogram, struct bar *bars);
/* min, mean, the usual percentiles, max. */
void histogram_figures(const struct histogram *histogram, struct figure *figures);

#endif
