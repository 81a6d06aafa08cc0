// SPDX-License-Identifier: MIT
#include "analyze/stats/histogram.h"

#include <math.h>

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

static __always_inline void count(struct pool *pool, struct histogram *histogram, u64 value,
				  struct many values)
{
	u32 bar = bar_of(value);

	if (!histogram->steps)
		histogram->steps = pool_alloc(pool, HISTOGRAM_POWERS * sizeof(*histogram->steps));
	if (!histogram->steps[bar])
		histogram->steps[bar] = pool_alloc(pool, STEPS * sizeof(u64));
	histogram->steps[bar][(value - bar_start(bar)) >> step_shift(bar)] += values.count;
	histogram->min = histogram->count ? min(histogram->min, values.min) : values.min;
	histogram->max = max(histogram->max, values.max);
	histogram->count += values.count;
	histogram->sum += values.sum;
}

void histogram_add_part(struct pool *pool, struct histogram *histogram, u64 value, u64 part,
			bool counted)
{
	histogram->total += part;
	histogram->longest = max(histogram->longest, value);
	if (counted)
		count(pool, histogram, value, (struct many){ 1, value, value, value });
}

void histogram_add(struct pool *pool, struct histogram *histogram, u64 value)
{
	histogram_add_part(pool, histogram, value, value, true);
}

/* The sum of huge values may have wrapped. */
void histogram_add_many(struct pool *pool, struct histogram *histogram, struct many values)
{
	histogram->total += values.sum;
	histogram->longest = max(histogram->longest, values.max);
	if (values.count)
		count(pool, histogram, min(max(values.sum / values.count, values.min), values.max),
		      values);
}

void histogram_add_negative(struct pool *pool, struct histogram *histogram, struct many magnitudes)
{
	histogram->negative = histogram->negative ?: pool_alloc(pool, sizeof(*histogram->negative));
	histogram_add_many(pool, histogram->negative, magnitudes);
}

/* The @rank-th smallest, from 1. */
static u64 value_at(const struct histogram *histogram, u64 rank)
{
	u64 seen = 0;

	for (u32 bar = 0; rank < histogram->count && bar < HISTOGRAM_POWERS; bar++) {
		for (u64 step = 0; histogram->steps[bar] && step < STEPS; step++) {
			u64 middle = bar_start(bar) + ((2 * step + 1) << step_shift(bar)) / 2;

			seen += histogram->steps[bar][step];
			if (seen >= rank)
				return min(max(middle, histogram->min), histogram->max);
		}
	}
	return histogram->max;
}

u64 histogram_percentile(const struct histogram *histogram, double share)
{
	return value_at(histogram, ceil(share * histogram->count));
}

static const struct histogram *negative_of(const struct histogram *histogram)
{
	static const struct histogram none;

	return histogram->negative ?: &none;
}

u64 histogram_count(const struct histogram *histogram)
{
	return histogram->count + negative_of(histogram)->count;
}

wide_number histogram_total(const struct histogram *histogram)
{
	return (wide_number)histogram->total - negative_of(histogram)->total;
}

static wide_number signed_percentile(const struct histogram *histogram, double share)
{
	const struct histogram *negative = negative_of(histogram);
	u64 rank = ceil(share * histogram_count(histogram));

	if (rank && rank <= negative->count)
		return -(wide_number)value_at(negative, negative->count + 1 - rank);
	return value_at(histogram, rank - negative->count);
}

static struct bar bar_at(const struct histogram *histogram, u32 power)
{
	struct bar bar = { bar_start(power), power < 64 ? bar_start(power + 1) : ~0ULL };

	for (u32 step = 0; histogram->steps && histogram->steps[power] && step < STEPS; step++)
		bar.count += histogram->steps[power][step];
	return bar;
}

size_t histogram_bars(const struct histogram *histogram, struct bar *bars)
{
	const struct histogram *negative = negative_of(histogram);
	u32 nearest = histogram->count ? 1 : bar_of(negative->min);
	size_t count = 0;
	u64 tallest = 0;

	for (u32 power = bar_of(negative->max); negative->count && power >= nearest; power--) {
		struct bar mirrored = bar_at(negative, power);

		bars[count++] =
			(struct bar){ 1 - mirrored.below, 1 - mirrored.from, mirrored.count };
	}
	for (u32 power = count ? 0 : bar_of(histogram->min);
	     histogram->count && power <= bar_of(histogram->max); power++)
		bars[count++] = bar_at(histogram, power);
	for (size_t i = 0; i < count; i++)
		tallest = max(tallest, bars[i].count);
	for (size_t i = 0; i < count; i++)
		bars[i].height = (double)bars[i].count / tallest;
	return count;
}

void histogram_figures(const struct histogram *histogram, struct figure *figures)
{
	const struct histogram *negative = negative_of(histogram);
	u64 count = histogram_count(histogram);
	const struct figure all[HISTOGRAM_FIGURES] = {
		{ "min", negative->count ? -(wide_number)negative->max : histogram->min, count },
		{ "mean", ((wide_number)histogram->sum - negative->sum) / (count ?: 1), count },
		{ "p50", signed_percentile(histogram, 0.5), count },
		{ "p90", signed_percentile(histogram, 0.9), count },
		{ "p99", signed_percentile(histogram, 0.99), count },
		{ "p999", signed_percentile(histogram, 0.999), count },
		{ "max",
		  negative->count && !histogram->count ? -(wide_number)negative->min :
							 histogram->longest,
		  count || histogram->longest },
	};

	memcpy(figures, all, sizeof(all));
}
