/* SPDX-License-Identifier: MIT */
/* What latency reports keep besides a histogram: a heat map over time, and the worst cases. */
#ifndef WISP_ANALYZE_STATS_LATENCIES_H
#define WISP_ANALYZE_STATS_LATENCIES_H

#include "analyze/stats/histogram.h"

#define HEAT_COLUMNS 256
#define HEAT_ROWS_PER_DOUBLING 3
#define HEAT_ROWS (64 * HEAT_ROWS_PER_DOUBLING)
#define WORST_CASES 10

/* Counts by time and duration. When the columns run out, pairs are merged. Zeroed is empty. */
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
 * @cases has WORST_CASES items of @size bytes, longest first. Each starts with a u64 duration, 0 if
 * unused. Inserts and returns an item with @duration, or returns NULL if that is too short.
 */
void *worst_place(void *cases, size_t size, u64 duration);
#define worst_add(cases, duration) \
	((__typeof__(&(cases)[0]))worst_place(cases, sizeof((cases)[0]), duration))
#define worst_for_each(item, cases)                  \
	for (__typeof__(&(cases)[0]) item = (cases); \
	     item < (cases) + WORST_CASES && item->duration; item++)

#endif
