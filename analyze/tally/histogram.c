// SPDX-License-Identifier: MIT
#include "analyze/tally/histogram.h"

#include <math.h>

#include "common/base/memory.h"

#define STEP_BITS 6
#define STEPS (1 << STEP_BITS)

static u64 bar_start(u32 bar)
{
	return bar ? 1ULL << (bar - 1) : 0;
}

static u32 step_shift(u32 bar)
{
	return bar > STEP_BITS + 1 ? bar - STEP_BITS - 1 : 0;
}

static u32 bar_of(u64 value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

void histogram_add(struct histogram *histogram, u64 value)
{
	u32 bar = bar_of(value);

	if (!histogram->steps)
		histogram->steps = zalloc(HISTOGRAM_BARS * sizeof(*histogram->steps));
	if (!histogram->steps[bar])
		histogram->steps[bar] = zalloc(STEPS * sizeof(u64));
	histogram->steps[bar][(value - bar_start(bar)) >> step_shift(bar)]++;
	histogram->min = histogram->count++ ? min(histogram->min, value) : value;
	histogram->max = max(histogram->max, value);
	histogram->sum += value;
}

void histogram_free(struct histogram *histogram)
{
	for (u32 bar = 0; histogram->steps && bar < HISTOGRAM_BARS; bar++)
		free(histogram->steps[bar]);
	free(histogram->steps);
	*histogram = (struct histogram){};
}

void histograms_free(struct map *map)
{
	map_for_each(struct histogram, histogram, map)
		histogram_free(histogram);
	map_free(map);
}

u64 histogram_percentile(const struct histogram *histogram, double share)
{
	u64 wanted = ceil(share * histogram->count), seen = 0;

	for (u32 bar = 0; wanted < histogram->count && bar < HISTOGRAM_BARS; bar++) {
		for (u64 step = 0; histogram->steps[bar] && step < STEPS; step++) {
			u64 middle = bar_start(bar) + ((2 * step + 1) << step_shift(bar)) / 2;

			seen += histogram->steps[bar][step];
			if (seen >= wanted)
				return min(max(middle, histogram->min), histogram->max);
		}
	}
	return histogram->max;
}

size_t histogram_bars(const struct histogram *histogram, struct bar *bars)
{
	size_t count = 0;
	u64 tallest = 0;

	for (u32 bar = bar_of(histogram->min); histogram->count && bar <= bar_of(histogram->max);
	     bar++, count++) {
		bars[count] = (struct bar){ bar_start(bar), bar < 64 ? bar_start(bar + 1) : ~0ULL };
		for (u32 step = 0; histogram->steps[bar] && step < STEPS; step++)
			bars[count].count += histogram->steps[bar][step];
		tallest = max(tallest, bars[count].count);
	}
	for (size_t i = 0; i < count; i++)
		bars[i].height = (double)bars[i].count / tallest;
	return count;
}

void histogram_figures(const struct histogram *histogram, struct figure *figures)
{
	const struct figure all[HISTOGRAM_FIGURES] = {
		{ "min", histogram->min },
		{ "mean", histogram->sum / (histogram->count ?: 1) },
		{ "p50", histogram_percentile(histogram, 0.5) },
		{ "p90", histogram_percentile(histogram, 0.9) },
		{ "p99", histogram_percentile(histogram, 0.99) },
		{ "p999", histogram_percentile(histogram, 0.999) },
		{ "max", histogram->max },
	};

	memcpy(figures, all, sizeof(all));
}
