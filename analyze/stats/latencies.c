// SPDX-License-Identifier: MIT
#include "analyze/stats/latencies.h"

#include <math.h>

static void halve_columns(struct heat_map *map)
{
	for (u32 column = 0; column < HEAT_COLUMNS; column++)
		for (u32 row = 0; row < HEAT_ROWS; row++)
			map->counts[column][row] =
				column < HEAT_COLUMNS / 2 ?
					map->counts[2 * column][row] +
						map->counts[2 * column + 1][row] :
					0;
	map->columns = (map->columns + 1) / 2;
	map->column_shift++;
}

void heat_map_add(struct heat_map *map, u64 begin, u64 time, u64 duration)
{
	u32 row = min((u32)(log2(duration ?: 1) * HEAT_ROWS_PER_DOUBLING), HEAT_ROWS - 1);
	u64 age;

	if (!map->columns)
		map->begin = begin;
	age = max(time, map->begin) - map->begin;
	while (age >> map->column_shift >= HEAT_COLUMNS)
		halve_columns(map);
	map->counts[age >> map->column_shift][row]++;
	map->columns = max(map->columns, (u32)(age >> map->column_shift) + 1);
}

u64 heat_row_start(u32 row)
{
	return row < HEAT_ROWS ? ceil(exp2((double)row / HEAT_ROWS_PER_DOUBLING)) : ~0ULL;
}

void *worst_place(void *cases, size_t size, u64 duration)
{
	char *last = (char *)cases + (WORST_CASES - 1) * size, *place = last;

	if (duration <= *(u64 *)last)
		return NULL;
	while (place != cases && duration > *(u64 *)(place - size))
		place -= size;
	memmove(place + size, place, last - place);
	memset(place, 0, size);
	*(u64 *)place = duration;
	return place;
}
