// SPDX-License-Identifier: MIT
/* Draws a heat map: time runs right, latency up on a log scale, and darker cells count more. */
#include <math.h>

#include "analyze/graphics/svg.h"
#include "analyze/write/answer.h"
#include "common/base/units.h"

#define LEFT 70
#define TOP 36
#define WIDTH 960
#define HEIGHT 280
#define TICKS 6
#define ROWS_MIN 18
#define COLUMNS_MIN (HEAT_COLUMNS / 2)

struct grid {
	const struct heat_map *map;
	u32 low; /* rows */
	u32 high;
	u32 columns;
	u32 most; /* in one cell */
};

static struct grid grid_of(const struct heat_map *map)
{
	struct grid grid = { map, HEAT_ROWS };

	for (u32 column = 0; column < map->columns; column++) {
		for (u32 row = 0; row < HEAT_ROWS; row++) {
			if (!map->counts[column][row])
				continue;
			grid.low = min(grid.low, row);
			grid.high = max(grid.high, row + 1);
			grid.most = max(grid.most, map->counts[column][row]);
		}
	}
	while (grid.most && grid.high - grid.low < ROWS_MIN) {
		grid.low -= grid.low > 0;
		grid.high += grid.high < HEAT_ROWS;
	}
	grid.columns = max(map->columns, COLUMNS_MIN);
	return grid;
}

static double row_bottom(const struct grid *grid, u32 row)
{
	return TOP + HEIGHT * (double)(grid->high - row) / (grid->high - grid->low);
}

/* The time of day, formatted as in tables. */
static void add_time(struct text *out, const struct heat_map *map, double age)
{
	cell_show(out, CELL_TIME, (union cell_value){ map->begin + (u64)fmin(age, 0x1p62) });
}

static void draw_cell(struct text *out, const struct grid *grid, u32 column, u32 row)
{
	const struct heat_map *map = grid->map;
	double width = (double)WIDTH / grid->columns,
	       depth = log1p(map->counts[column][row]) / log1p(grid->most);

	text_printf(out,
		    "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.2f\" height=\"%.2f\" "
		    "fill=\"hsl(%.0f,90%%,%.0f%%)\">"
		    "<title>%s from %s to %s, at ",
		    LEFT + column * width, row_bottom(grid, row + 1), width + 0.1,
		    (double)HEIGHT / (grid->high - grid->low) + 0.1, 45 - 45 * depth,
		    76 - 46 * depth, show_count(map->counts[column][row]).text,
		    show_duration(heat_row_start(row)).text,
		    show_duration(heat_row_start(row + 1)).text);
	add_time(out, map, ldexp(column, map->column_shift));
	text_add_string(out, "</title></rect>\n");
}

static void draw_axes(struct text *out, const struct grid *grid)
{
	double span = ldexp(grid->columns, grid->map->column_shift);

	for (u32 row = grid->low; row <= grid->high;
	     row += (grid->high - grid->low) / (TICKS + 2) + 1)
		text_printf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
			    LEFT - 6, row_bottom(grid, row) + 4,
			    show_duration(heat_row_start(row)).text);
	for (int tick = 0; tick <= TICKS; tick++) {
		text_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">",
			    LEFT + tick * WIDTH / TICKS, TOP + HEIGHT + 18,
			    tick < TICKS ? "middle" : "end");
		add_time(out, grid->map, span * tick / TICKS);
		text_add_string(out, "</text>\n");
	}
	text_printf(out, "<text x=\"%d\" y=\"20\" text-anchor=\"end\">darkest cell: %s</text>\n",
		    LEFT + WIDTH, show_count(grid->most).text);
}

void heat_map_draw(struct text *out, const char *title, const struct heat_map *map)
{
	struct grid grid = grid_of(map);

	svg_begin(out, "heat", "1070", TOP + HEIGHT + 30, title);
	text_printf(out,
		    "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"none\" "
		    "stroke=\"#bbb\"/>\n"
		    "<g shape-rendering=\"crispEdges\">\n",
		    LEFT, TOP, WIDTH, HEIGHT);
	for (u32 column = 0; column < map->columns; column++)
		for (u32 row = grid.low; row < grid.high; row++)
			if (map->counts[column][row])
				draw_cell(out, &grid, column, row);
	text_add_string(out, "</g>\n");
	if (grid.most)
		draw_axes(out, &grid);
	text_add_string(out, "</svg>\n");
}
