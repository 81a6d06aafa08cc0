// SPDX-License-Identifier: MIT
#include "consumerd/drain/series.h"

#include <math.h>

#include "core/operand.h"

#define POWERS 65

/* Its name is the rule's number, the event, the value, and each key's name and text; NULs part
 * them. */
struct series {
	u64 hits;
	long double sum;
	bool is_real, is_time;
	u64 *bars; /* bar N has the values below 2^N that no lower one has; or NULL */
};

/* Fields start where @rest does. */
static enum wisp_kind take_field(const struct ctf_field *field, struct cursor *rest,
				 struct wisp_value *value)
{
	struct cursor bytes = *rest;

	ctf_schema_skip(&(struct ctf_schema){ .fields = { (struct ctf_field *)field, 1 } }, rest);
	return wisp_field_value(bytes.at, bytes.left - rest->left, field->type, WISP_NO_INDEX,
				value);
}

static long double take_number(const struct ctf_field *field, struct cursor *rest)
{
	struct wisp_value value = {};
	enum wisp_kind kind = take_field(field, rest, &value);

	if (kind == WISP_KIND_REAL)
		return value.real;
	return kind == WISP_KIND_LARGE ? (long double)(u64)value.integer : value.integer;
}

static void add_key(struct text *name, const struct ctf_field *field, struct cursor *rest)
{
	struct cursor bytes = *rest;
	struct wisp_value value;
	enum wisp_kind kind = take_field(field, rest, &value);

	text_printf(name, "%c%s%c", 0, field->name, 0);
	if (kind == WISP_KIND_TEXT)
		text_add_printable(name, value.text, strnlen(value.text, value.limit));
	else if (kind == WISP_KIND_REAL)
		text_printf(name, "%.17g", value.real);
	else if (kind != WISP_KIND_NONE)
		text_printf(name, kind == WISP_KIND_LARGE ? "%llu" : "%lld", value.integer);
	for (; kind == WISP_KIND_NONE && bytes.left > rest->left; cursor_take(&bytes, 1))
		text_printf(name, "%02x", *(const u8 *)bytes.at);
}

void series_add(struct series_table *table, const struct row_class *class, u16 rule,
		const struct text *row)
{
	const struct ctf_field *field = class->schema->fields.items;
	const char *value = class->has_value ? field[class->key_count + 1].name : "_sum";
	struct cursor rest = cursor_over(row->bytes, row->length);
	struct text *name = &table->name;
	struct series *series;
	long double bucket;
	u64 hits;

	name->length = 0;
	text_printf(name, "%u%c%s%c%.*s", rule, 0, class->schema->name + strlen(COUNTED_PREFIX), 0,
		    (int)(strlen(value) - strlen("_sum")), value);
	for (u32 i = 0; i < class->key_count; i++)
		add_key(name, field++, &rest);
	hits = take_number(field++, &rest);
	if (table->by_name.count >= SERIES_MAX &&
	    !map_find(&table->by_name, name->bytes, name->length)) {
		table->unlisted += hits;
		return;
	}
	series = map_enter(&table->by_name, name->bytes, name->length, sizeof(*series));
	series->hits += hits;
	series->is_real = class->is_real;
	series->is_time = class->is_time;
	series->sum += class->has_value ? take_number(field, &rest) : 0;
	if (!class->has_bucket)
		return;
	cursor_take(&rest, 2 * sizeof(u64));
	bucket = take_number(field, &rest);
	series->bars = series->bars ?: zalloc(POWERS * sizeof(*series->bars));
	if (!(bucket >= 0x1p64L))
		series->bars[bucket >= 1 ? wisp_top_bit(bucket) + 1 : 0] += hits;
}

/* Pairs of a bound and the hits up to it, for the powers of two that are in use. */
static json_t *describe_bars(const struct series *series)
{
	json_t *bars = json_array();
	u64 hits = 0;

	for (int power = 0; power < POWERS && hits < series->hits; power++) {
		hits += series->bars[power];
		if (hits)
			json_array_append_new(
				bars, json_pack("[fI]", ldexp(1, power) - !series->is_real, hits));
	}
	return bars;
}

static json_t *describe(const struct series *series)
{
	struct span name = map_key(series);
	const char *event = name.bytes + strlen(name.bytes) + 1, *value = event + strlen(event) + 1;
	json_t *keys = json_object();

	for (const char *key = value + strlen(value) + 1; key < name.bytes + name.size;) {
		const char *text = key + strlen(key) + 1;

		json_object_set_new(keys, key, json_text(text));
		key = text + strlen(text) + 1;
	}
	return json_pack("{si,so,so,sI,sb,so*,so*,so*}", "rule", atoi(name.bytes), "event",
			 json_text(event), "keys", keys, "hits", series->hits, "timed",
			 series->is_time, "of", *value ? json_text(value) : NULL, "sum",
			 *value ? json_real(series->sum) : NULL, "buckets",
			 series->bars ? describe_bars(series) : NULL);
}

void series_describe(const struct series_table *table, json_t *channel)
{
	json_t *list = json_get_array(channel, "series");

	map_for_each(struct series, series, &table->by_name)
		json_array_append_new(list, describe(series));
	json_object_set_new(channel, "unlisted", json_integer(table->unlisted));
}

void series_free(struct series_table *table)
{
	map_for_each(struct series, series, &table->by_name)
		free(series->bars);
	map_free(&table->by_name);
	text_free(&table->name);
}
