/* SPDX-License-Identifier: MIT */
/*
 * A report's output, independent of the format. A report adds findings, facts, tables, histograms
 * and graphs to an answer. The answer's style writes them as text, JSON, HTML or SVG as they
 * arrive, so a table of any length needs bounded memory. The caller owns the answer and its output.
 */
#ifndef WISP_ANALYZE_WRITE_ANSWER_H
#define WISP_ANALYZE_WRITE_ANSWER_H

#include "analyze/stats/histogram.h"
#include "analyze/write/output.h"
#include "reader/event.h"

#define CELLS_MAX 24

enum cell_kind {
	CELL_TEXT,
	CELL_INTEGER, /* a plain signed number */
	CELL_COUNT,
	CELL_DURATION,
	CELL_SIZE,
	CELL_TIME,
	CELL_ADDRESS,
	CELL_PERCENT, /* of a real share from 0 to 1 */
	CELL_REAL,
	CELL_LINES, /* a list made by list_cell_add(); JSON gets an array */
	CELL_CHAIN, /* the same, but shown with arrows between the items */
	CELL_WORDS, /* the same, but shown as shell words */
};

/* Appends an item to a list, which is encoded as one string. Items may hold any byte but NUL. */
void list_cell_add(struct text *list, struct span item);
/* Replaces @item with the first of *@list, and moves past it. False at the end. */
bool list_cell_next(const char **list, struct text *item);

#define NO_NUMBER (1ULL << 63)

/* NULL, NO_NUMBER and NaN stand for "unknown". */
union cell_value {
	u64 number;
	const char *text;
	double real;
};

/* A value and the column that it goes in. All rows of a table must have the same columns. */
struct cell {
	const char *key;     /* in JSON; NULL to leave it out there */
	const char *heading; /* in text and HTML; NULL to leave it out there */
	enum cell_kind kind;
	union cell_value value;
};

#define CELL(key, heading, kind, value) ((struct cell){ key, heading, kind, { value } })
#define TEXT_CELL(key, heading, value) CELL(key, heading, CELL_TEXT, .text = (value))
#define INTEGER_CELL(key, heading, value) CELL(key, heading, CELL_INTEGER, value)
#define COUNT_CELL(key, heading, value) CELL(key, heading, CELL_COUNT, value)
#define DURATION_CELL(key, heading, value) CELL(key, heading, CELL_DURATION, value)
#define SIZE_CELL(key, heading, value) CELL(key, heading, CELL_SIZE, value)
#define TIME_CELL(key, heading, value) CELL(key, heading, CELL_TIME, value)
#define PERCENT_CELL(key, heading, value) CELL(key, heading, CELL_PERCENT, .real = (value))

/* A row is an array of cells that ends with an empty one. */
#define cells_for_each(cell, row) \
	for (const struct cell *cell = (row); cell->key || cell->heading; cell++)

enum table_flags {
	TABLE_PLAIN,
	TABLE_RANKED = 1 << 0,	  /* the most important rows come first, and --top cuts the rest */
	TABLE_WEIGHTED = 1 << 1,  /* if it has too many rows, those with the most weight stay */
	TABLE_SPARSE = 1 << 2,	  /* text output omits the columns that have no known value */
	TABLE_AS_OBJECT = 1 << 3, /* in JSON, the first cell of a row is the key of its second */
};

struct table {
	const char *key;   /* in JSON */
	const char *title; /* NULL if only JSON has the table */
	enum table_flags flags;
};

struct answer;
struct flame;
struct heat_map;

/* An output format. Any function may be NULL, and that kind of content is then left out. */
struct answer_style {
	void (*begin)(struct answer *answer, const char *name, const char *title);
	void (*end)(struct answer *answer);
	void (*remark)(struct answer *answer, const char *sentence, bool warning);
	void (*fact)(struct answer *answer, const struct cell *cell);
	void (*row)(struct answer *answer, const struct cell *row);
	void (*flush_rows)(struct answer *answer);
	void (*end_table)(struct answer *answer, u64 left_out);
	void (*histogram)(struct answer *answer, const struct cell *label,
			  const struct histogram *histogram);
	void (*flame)(struct answer *answer, struct flame *flame);
	void (*heat_map)(struct answer *answer, const char *title, const struct heat_map *map);
};

extern const struct answer_style text_style, json_style, html_style, svg_style, folded_style;

struct answer {
	const struct answer_style *style;
	struct output_file *output;
	u64 top;	       /* rows of a ranked table; 0 for all */
	u64 row_limit;	       /* rows of any other; 0 for all */
	struct text *findings; /* for HTML: the list at the top of the page */
	const char *command;   /* for HTML: the command that prints this answer as text */

	const char *name;   /* of the report */
	struct table table; /* the open table; its key is NULL if there is none */
	u64 rows;	    /* added to that table, including those that are not shown */
	VECTOR(struct weighted_row) heaviest; /* for TABLE_WEIGHTED: a heap */

	/* The style's state. */
	u64 blocks;	     /* tables, facts and sentences written so far */
	VECTOR(char *) held; /* cells that wait to be aligned, or remarks that JSON writes last */
	struct text_column {
		const char *heading;
		u32 width;
		bool is_text;
		bool has_value;
	} columns[CELLS_MAX];
	u32 column_count;
	bool headed; /* the table's headings have been written */
	bool spaced; /* a blank line is due before the next block */
};

void answer_begin(struct answer *answer, const char *name, const char *title);
void answer_end(struct answer *answer);

/* A finding is a sentence with a main result. A warning says why results may be wrong. */
#define answer_finding(answer, ...) answer_remark(answer, false, __VA_ARGS__)
#define answer_warning(answer, ...) answer_remark(answer, true, __VA_ARGS__)
__printf(3, 4) void answer_remark(struct answer *answer, bool warning, const char *format, ...);

void answer_fact(struct answer *answer, struct cell cell);

/* A number for JSON only. Other styles have it in a finding. */
static inline void answer_count(struct answer *answer, const char *key, u64 count)
{
	answer_fact(answer, COUNT_CELL(key, NULL, count));
}

/* Opens a table. Rows go to it until anything else is added to the answer. */
void answer_table(struct answer *answer, const char *key, const char *title,
		  enum table_flags flags);
void answer_add_row(struct answer *answer, u64 weight, const struct cell *row);
#define answer_weighted_row(answer, weight, ...) \
	answer_add_row(answer, weight, (const struct cell[]){ __VA_ARGS__, {} })
#define answer_row(answer, ...) answer_weighted_row(answer, 0, __VA_ARGS__)
/* Whether the next row would be shown. Check it before building a costly row. */
bool answer_wants_row(const struct answer *answer);
/* Writes out the rows so far. */
void answer_flush(struct answer *answer);

/* A histogram with a NULL key becomes a row of the open table. */
void answer_histogram(struct answer *answer, const char *key, const char *title,
		      enum cell_kind kind, const struct histogram *histogram);
void answer_flame(struct answer *answer, struct flame *flame);
void answer_heat_map(struct answer *answer, const char *title, const struct heat_map *map);

/* For styles: format a cell, a histogram's bound, and its percentiles for people to read. */
void cell_show(struct text *out, enum cell_kind kind, union cell_value cell);
void number_show(struct text *out, enum cell_kind kind, wide_number number);
void histogram_describe(struct text *out, enum cell_kind kind, const struct histogram *histogram);

static inline bool cell_is_text(enum cell_kind kind)
{
	return kind == CELL_TEXT || kind >= CELL_LINES;
}

static inline bool cell_is_unknown(enum cell_kind kind, union cell_value cell)
{
	if (kind == CELL_PERCENT || kind == CELL_REAL)
		return !__builtin_isfinite(cell.real);
	return cell_is_text(kind) ? !cell.text : cell.number == NO_NUMBER;
}

#endif
