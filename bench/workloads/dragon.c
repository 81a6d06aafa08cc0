// SPDX-License-Identifier: MIT
/*
 * Threads draw Heighway's dragon curve, each a stretch of it on a canvas of its own. Nothing
 * enters the kernel but their start, their end and what interrupts them.
 */
#include <complex.h>
#include <err.h>
#include <stdio.h>

#include "bench/workloads/workers.h"
#include "bench/workloads/settings.h"
#include "core/cycles.h"

#define SIDE 512 /* pixels, with the start of the curve in the middle */

static double workers = 1, segments;

static const struct setting settings[] = {
	{ "workers", &workers, "how many threads draw" },
	{ "segments", &segments, "how many each draws" },
	{},
};

static u8 (*canvases)[SIDE][SIDE];
static u32 zoom; /* a pixel is 1 << zoom segments wide */

/* Where the curve is after so many segments. Its second half is its first, turned and reversed. */
static double complex point_after(u64 count)
{
	double complex end = 1;
	u64 whole = 1;

	if (!count)
		return 0;
	for (; whole < count; whole *= 2)
		end *= 1 + I;
	return end - I * point_after(whole - count);
}

static void draw(u32 worker)
{
	static const int across[] = { 1, 0, -1, 0 }, up[] = { 0, 1, 0, -1 };
	u64 first = worker * (u64)segments, end = first + (u64)segments;
	s64 x = creal(point_after(first)), y = cimag(point_after(first));
	u32 heading = __builtin_popcountll(first ^ first >> 1), shift = zoom;
	u8(*canvas)[SIDE] = canvases[worker];

	for (u64 next = first + 1; next <= end; next++) {
		canvas[(y >> shift) + SIDE / 2][(x >> shift) + SIDE / 2] = 1;
		x += across[heading % 4];
		y += up[heading % 4];
		heading += next >> __builtin_ctzll(next) & 2 ? -1 : 1;
	}
	if (x + I * y != point_after(end))
		errx(1, "worker %u did not end where the next begins", worker);
}

static u32 pixels_drawn(void)
{
	u32 pixels = 0;

	for (u32 y = 0; y < SIDE; y++) {
		for (u32 x = 0; x < SIDE; x++) {
			u8 drawn = 0;

			for (u32 worker = 0; worker < workers; worker++)
				drawn |= canvases[worker][y][x];
			pixels += drawn;
		}
	}
	return pixels;
}

int main(int count, char **arguments)
{
	u64 began, took;

	settings_read(settings, arguments);
	/* N segments stay within twice the root of N from the start. */
	while ((u64)SIDE * SIDE / 16 << 2 * zoom < workers * segments)
		zoom++;
	canvases = workers_memory(workers * sizeof(*canvases));
	began = wisp_monotonic();
	workers_run(&(struct worker_pool){ .size = workers, .work = draw });
	took = wisp_monotonic() - began;
	printf("{\"seconds\": %.9f, \"pixels\": %u}\n", took / 1e9, pixels_drawn());
	return 0;
}
