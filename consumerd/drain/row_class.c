// SPDX-License-Identifier: MIT
#include "consumerd/drain/row_class.h"

#include "core/context.h"

static const char *const figure_names[] = { "sum", "min", "max", "bucket" };

static const struct ctf_field *field_named(const struct ctf_schema *event, const char *name)
{
	struct ctf_position position;

	return name && ctf_schema_locate(event, name, &position) ? position.field : NULL;
}

/* A key gives way to a figure of the same name. */
static struct ctf_field *add_key(struct ctf_schema *schema, const struct count_spec *count,
				 const char *key, struct wisp_type type)
{
	const char *name = count_key_name(key);
	const char *figure = string_after(name, count_value_name(count) ?: "\n");
	autofree char *renamed = string_printf("by_%s", name);
	bool collides = string_is(name, COUNTED_HITS);

	for (size_t i = 0; figure && *figure == '_' && i < ARRAY_SIZE(figure_names); i++)
		collides |= string_is(figure + 1, figure_names[i]);
	return ctf_add(schema, collides ? renamed : name, type);
}

static bool add_keys(struct ctf_schema *schema, const struct ctf_schema *event,
		     const struct count_spec *count)
{
	vector_for_each(key, &count->by) {
		const struct ctf_field *field = field_named(event, *key);
		int context = count_key_context(count, *key, ~0U);
		struct ctf_field *added;

		if (!field && context >= 0)
			add_key(schema, count, *key, wisp_context(context)->type);
		if (!field && context == KEY_MISSING)
			return false;
		if (!field)
			continue;
		added = add_key(schema, count, *key,
				wisp_type_is_fixed(field->type) ? field->type : WISP_STRING);
		vector_for_each(label, &field->labels)
			ctf_add_label(added, label->name, label->first, label->last);
	}
	if (count->role == COUNT_END && strings_have(&count->by, COUNTED_ANNOUNCER))
		ctf_add_scalar(schema, COUNTED_ANNOUNCER, WISP_S32);
	return true;
}

struct ctf_schema *row_class_make(const struct ctf_schema *event, const struct count_spec *count,
				  struct row_class *class)
{
	autofree char *name = string_printf(COUNTED_PREFIX "%s", event->name);
	autoschema struct ctf_schema *schema = ctf_schema_new(name);
	const struct ctf_field *value = field_named(event, count->of);
	u16 scalar = sizeof(u64) |
		     (value ? value->type.scalar & (WISP_SCALAR_SIGNED | WISP_SCALAR_FLOAT) : 0);

	if ((count->of && !value) || !add_keys(schema, event, count))
		return NULL;
	*class = (struct row_class){ schema,
				     schema->fields.count,
				     0,
				     count_value_name(count),
				     scalar & WISP_SCALAR_FLOAT,
				     count->histogram,
				     count->role == COUNT_END };
	ctf_add_scalar(schema, COUNTED_HITS, sizeof(u64));
	for (u32 i = 0; class->has_value && i < ARRAY_SIZE(figure_names) - !class->has_bucket;
	     i++) {
		autofree char *figure =
			string_printf("%s_%s", count_value_name(count), figure_names[i]);

		ctf_add_scalar(schema, figure, scalar);
	}
	return steal(schema);
}

bool row_key_is_valid(const struct row_class *class, const struct text *row)
{
	const struct ctf_schema keys = { .fields = { class->schema->fields.items,
						     class->key_count } };
	struct cursor rest = cursor_over(text_string(row), row->length);

	ctf_schema_skip(&keys, &rest);
	return !rest.failed && !rest.left;
}

/* The value of the bucket that is nearest to 0. */
static u64 bucket_start(bool is_real, u16 bucket)
{
	u32 index = bucket & 0x7fff, shift = max(index >> WISP_BUCKET_BITS, 1) - 1;
	u64 magnitude = (u64)(index - (shift << WISP_BUCKET_BITS)) << shift % 64;

	if (is_real)
		return (u64)bucket << (52 - WISP_BUCKET_BITS);
	return bucket >> 15 ? -magnitude : magnitude;
}

/* A cell's min and max are of its whole life, so a row of one hit has better ones. */
void row_add_figures(const struct row_class *class, struct text *row, u64 hits,
		     struct wisp_figures figures, u16 bucket)
{
	text_add(row, &hits, sizeof(hits));
	if (hits == 1 && !class->is_real)
		figures.min = figures.max = figures.sum;
	if (class->has_value)
		text_add(row, &figures, sizeof(figures));
	if (class->has_bucket)
		text_add(row, &(u64){ bucket_start(class->is_real, bucket) }, sizeof(u64));
}
