// SPDX-License-Identifier: MIT
#include "monitor/sampler/sample.h"

#include "common/base/order.h"
#include "common/base/text.h"
#include "core/hash.h"

static u64 key_of(const char *label)
{
	return label ? wisp_hash(label, strlen(label)) : 0;
}

/* One allocation: the struct, then the labels' text. */
static struct counter_row *row_new(struct counter_table *table, u64 key,
				   enum counter_group_id group, const char *const labels[])
{
	size_t size = counter_groups[group].row_size, text_size = 0;
	struct counter_row *row;
	char *text;

	for (int i = 0; i < COUNTER_LABELS_MAX && labels[i]; i++)
		text_size += strlen(labels[i]) + 1;
	row = map_add(&table->by_key, &key, sizeof(key), size + text_size);
	row->key = key;
	row->index = table->rows.count;
	*vector_add(&table->rows) = row;
	text = (char *)row + size;
	counter_for_each(counter, group) {
		if (counter_is_label(counter)) {
			memcpy((char *)row + counter->offset, &text, sizeof(text));
			text = stpcpy(text, *labels++) + 1;
		} else {
			*counter_place(row, counter) = NAN;
		}
	}
	return row;
}

void *counter_row_add(struct counter_sample *sample, enum counter_group_id group,
		      const char *const labels[])
{
	struct counter_table *table = &sample->tables[group];
	u64 key = key_of(labels[0]);

	return map_look(&table->by_key, key) ?: row_new(table, key, group, labels);
}

void *counter_row_like(struct counter_sample *sample, enum counter_group_id group, const void *row)
{
	const struct counter *first = counter_first(group);
	const char *labels[COUNTER_LABELS_MAX] = {};

	for (int i = 0; counter_is_label(first + i); i++)
		labels[i] = counter_label(row, first + i);
	return counter_row_add(sample, group, labels);
}

void *counter_row_copy(struct counter_sample *sample, enum counter_group_id group, const void *row)
{
	struct counter_row *copy = counter_row_like(sample, group, row);
	const struct counter *value = counter_first_value(group);

	copy->identity = ((const struct counter_row *)row)->identity;
	memcpy(counter_place(copy, value), (const char *)row + value->offset,
	       counter_groups[group].row_size - value->offset);
	return copy;
}

const void *counter_row_match(const struct counter_sample *sample, enum counter_group_id group,
			      u64 key)
{
	return sample ? map_look(&sample->tables[group].by_key, key) : NULL;
}

const void *counter_row_find(const struct counter_sample *sample, enum counter_group_id group,
			     const char *label)
{
	return counter_row_match(sample, group, key_of(label));
}

struct counter_sample *counter_sample_new(void)
{
	struct counter_sample *sample = zalloc(sizeof(*sample));
	const char *const no_labels[COUNTER_LABELS_MAX] = {};

	for (int group = 0; group < COUNTER_GROUP_COUNT; group++)
		if (counter_group_is_single(group))
			counter_row_add(sample, group, no_labels);
	return sample;
}

void counter_sample_free(struct counter_sample *sample)
{
	if (!sample)
		return;
	for (int group = 0; group < COUNTER_GROUP_COUNT; group++) {
		struct counter_table *table = &sample->tables[group];

		free(table->rows.items);
		map_free(&table->by_key);
	}
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		free(sample->reasons[counter]);
	free(sample);
}

void counter_explain(struct counter_sample *sample, enum counter_id counter, const char *format,
		     ...)
{
	struct text reason = {};

	if (sample->reasons[counter])
		return;
	text_add_arguments(&reason, format);
	sample->reasons[counter] = reason.bytes;
}

const char *counter_reason(const struct counter_sample *sample, const struct counter *counter)
{
	const char *reason = sample->reasons[counter - counter_catalog];

	/* That of a group's first counter stands for the group; any may be behind a derived one. */
	counter_for_each(other, counter->group)
		if (!reason &&
		    (other == counter_first(counter->group) || counter_is_derived(counter)))
			reason = sample->reasons[other - counter_catalog];
	return reason ?: "the kernel gave no figure for this interval";
}

static int compare_falling(const void *a, const void *b, void *counter)
{
	double left = fmax(counter_value(*(const void *const *)a, counter), -1);
	double right = fmax(counter_value(*(const void *const *)b, counter), -1);

	return order_of(right, left);
}

const void **counter_rows(const struct counter_sample *sample, enum counter_group_id group)
{
	const struct counter_table *table = &sample->tables[group];
	const void **rows = zalloc((table->rows.count + 1) * sizeof(*rows));

	for (size_t i = 0; i < table->rows.count; i++)
		rows[i] = table->rows.items[i];
	return rows;
}

const void **counter_rows_by(const struct counter_sample *sample, const struct counter *counter)
{
	const void **rows = counter_rows(sample, counter->group);

	qsort_r(rows, sample->tables[counter->group].rows.count, sizeof(*rows), compare_falling,
		(void *)counter);
	return rows;
}
