/* SPDX-License-Identifier: MIT */
/* What every report of durations keeps: their distribution, how it moves in time, and the worst. */
#ifndef WISP_ANALYZE_STATS_LATENCIES_H
#define WISP_ANALYZE_STATS_LATENCIES_H

#include "analyze/stats/histogram.h"

#define HEAT_COLUMNS 256
#define HEAT_ROWS_PER_DOUBLING 3
#define HEAT_ROWS (64 * HEAT_ROWS_PER_DOUBLING)
#define WORST_CASES 10

/* When time runs off its right edge, pairs of columns merge. Zeroed is empty. */
struct heat_map {
	u64 begin;
	u32 column_shift; /* a column is 2 to this power nanoseconds wide */
	u32 columns;	  /* in use */
	u32 counts[HEAT_COLUMNS][HEAT_ROWS];
};

/* The first call's @begin is the time of the left edge. */
void heat_map_add(struct heat_map *map, u64 begin, u64 time, u64 duration);
/* The least duration in a row. */
u64 heat_row_start(u32 row);

/*
 * @cases has WORST_CASES items of @size bytes, each starting with a u64 duration, longest first and
 * zeroed when unused. Gives a place with @duration filled in, or NULL if it is not among the worst.
 */
void *worst_place(void *cases, size_t size, u64 duration);
#define worst_add(cases, duration) \
	((__typeof__(&(cases)[0]))worst_place(cases, sizeof((cases)[0]), duration))
#define worst_for_each(item, cases)                  \
	for (__typeof__(&(cases)[0]) item = (cases); \
	     item < (cases) + WORST_CASES && item->duration; item++)

#endif
