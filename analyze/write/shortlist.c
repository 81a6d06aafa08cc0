// SPDX-License-Identifier: MIT
#include "analyze/write/shortlist.h"

#include "common/base/order.h"

struct row {
	u64 weight;
	u64 number;
	union cell cells[CELLS_MAX];
};

struct shortlist {
	const struct table *table;
	u64 limit;
	u64 offered;
	u64 lightest; /* to have been kept, once some have not */
	bool is_cut;
	VECTOR(struct row) rows;
};

struct shortlist *shortlist_new(const struct table *table, u64 limit)
{
	return copy_of(&(struct shortlist){ table, limit }, sizeof(struct shortlist));
}

static int by_number(const void *left, const void *right)
{
	return order_of(((const struct row *)left)->number, ((const struct row *)right)->number);
}

static int by_weight(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return order_of(b->weight, a->weight) ?: by_number(a, b);
}

static void keep_first(struct shortlist *list, u64 count)
{
	while (list->rows.count > count) {
		const struct row *row = &list->rows.items[--list->rows.count];

		columns_for_each(column, list->table)
			if (cell_is_text(column->kind))
				free((char *)row->cells[column - list->table->columns].text);
	}
}

static void cut(struct shortlist *list)
{
	if (list->rows.count <= list->limit)
		return;
	vector_sort(&list->rows, by_weight);
	keep_first(list, list->limit);
	list->lightest = list->rows.items[list->limit - 1].weight;
	list->is_cut = true;
}

void shortlist_add(struct shortlist *list, const union cell *cells)
{
	u64 weight = list->table->weigh(cells);
	struct row *row;

	if (list->is_cut && weight <= list->lightest)
		return;
	row = vector_add(&list->rows);
	*row = (struct row){ weight, list->offered++ };
	columns_for_each(column, list->table) {
		size_t index = column - list->table->columns;

		row->cells[index] = cells[index];
		if (cell_is_text(column->kind))
			row->cells[index].text = string_copy(cells[index].text);
	}
	if (list->rows.count == 2 * list->limit)
		cut(list);
}

void shortlist_end(struct shortlist *list, void (*take)(void *state, const union cell *cells),
		   void *state)
{
	cut(list);
	vector_sort(&list->rows, by_number);
	vector_for_each(row, &list->rows)
		take(state, row->cells);
	keep_first(list, 0);
	free(list->rows.items);
	free(list);
}
