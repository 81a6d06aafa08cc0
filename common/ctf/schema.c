// SPDX-License-Identifier: MIT
#include "common/ctf/schema.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "core/description.h"

struct ctf_schema *ctf_schema_new(const char *name)
{
	struct ctf_schema schema = { string_copy(name), CTF_NO_LEVEL };

	return copy_of(&schema, sizeof(schema));
}

void ctf_schema_free(struct ctf_schema *schema)
{
	if (!schema)
		return;
	vector_for_each(field, &schema->fields) {
		vector_for_each(label, &field->labels)
			free(label->name);
		free(field->labels.items);
		free(field->name);
	}
	free(schema->fields.items);
	free(schema->name);
	free(schema);
}

void ctf_schema_cleanup(struct ctf_schema **schema)
{
	ctf_schema_free(*schema);
}

static struct ctf_field *add(struct ctf_schema *schema, const char *name, enum wisp_shape shape,
			     u16 scalar, u32 count)
{
	struct ctf_field *field = vector_add(&schema->fields);

	*field = (struct ctf_field){ string_copy(name), shape, scalar, count };
	return field;
}

struct ctf_field *ctf_add_scalar(struct ctf_schema *schema, const char *name, u16 scalar)
{
	return add(schema, name, WISP_SHAPE_SCALAR, scalar, 0);
}

struct ctf_field *ctf_add_string(struct ctf_schema *schema, const char *name)
{
	return add(schema, name, WISP_SHAPE_STRING, 1 | WISP_SCALAR_TEXT, 0);
}

struct ctf_field *ctf_add_array(struct ctf_schema *schema, const char *name, u16 scalar, u32 count)
{
	return add(schema, name, WISP_SHAPE_ARRAY, scalar, count);
}

struct ctf_field *ctf_add_sequence(struct ctf_schema *schema, const char *name, u16 scalar,
				   u32 length_size)
{
	autofree char *length = string_printf("_%s_length", name);

	ctf_add_scalar(schema, length, length_size);
	return add(schema, name, WISP_SHAPE_SEQUENCE, scalar, 0);
}

void ctf_add_label(struct ctf_field *field, const char *name, s64 first, s64 last)
{
	*vector_add(&field->labels) = (struct ctf_label){ string_copy(name), first, last };
}

static bool label_fits(const struct ctf_label *label, u16 scalar)
{
	u32 unused_bits = 64 - 8 * (scalar & WISP_SCALAR_SIZE);

	if (scalar & WISP_SCALAR_FLOAT || !*label->name)
		return false;
	if (scalar & WISP_SCALAR_SIGNED)
		return label->first <= label->last && label->first >= INT64_MIN >> unused_bits &&
		       label->last <= INT64_MAX >> unused_bits;
	return (u64)label->first <= (u64)label->last &&
	       (u64)label->last <= UINT64_MAX >> unused_bits;
}

int ctf_schema_check(const struct ctf_schema *schema)
{
	if (!wisp_is_event_name(schema->name))
		return fail(-EINVAL, "an event's name must have 1 to %d bytes", WISP_NAME_MAX);
	vector_for_each(field, &schema->fields) {
		if (!wisp_is_field_name(field->name))
			return fail(-EINVAL,
				    "field '%s' of '%s' needs a name of letters, digits and _",
				    field->name, schema->name);
		for (const struct ctf_field *earlier = schema->fields.items; earlier < field;
		     earlier++)
			if (string_is(earlier->name, field->name))
				return fail(-EINVAL, "'%s' has two fields named '%s'", schema->name,
					    field->name);
	}
	return 0;
}

static void add_described(struct ctf_schema *schema, struct wisp_field *described)
{
	autofree char *cut = string_printf("_%s_cut", described->name);
	struct ctf_field *field;

	if (described->shape == WISP_SHAPE_SEQUENCE) {
		ctf_add_sequence(schema, described->name, described->scalar,
				 described->count ?: sizeof(u16));
		if (!described->count)
			ctf_add_scalar(schema, cut, sizeof(u8));
		return;
	}
	field = add(schema, described->name, described->shape, described->scalar, described->count);
	for (u32 i = 0; field->shape == WISP_SHAPE_SCALAR && i < described->count; i++) {
		struct wisp_label label = wisp_label_next(&described->labels);

		/* A label that the field cannot hold would never be shown anyway. */
		if (label_fits(&(struct ctf_label){ (char *)label.name, label.first, label.last },
			       field->scalar))
			ctf_add_label(field, label.name, label.first, label.last);
	}
}

struct ctf_schema *ctf_schema_of_description(const void *bytes, size_t size)
{
	struct wisp_description description = wisp_description_open(bytes, size);
	autoschema struct ctf_schema *schema = ctf_schema_new(description.name);

	schema->level = min(description.header.level, WISP_DEBUG);
	for (u32 i = 0; i < description.header.fields && !description.rest.failed; i++) {
		struct wisp_field field = wisp_field_next(&description);

		if (!description.rest.failed && !(field.scalar & WISP_SCALAR_HIDDEN))
			add_described(schema, &field);
	}
	return description.rest.failed || ctf_schema_check(schema) ? NULL : steal(schema);
}

void ctf_field_skip(const struct ctf_field *field, u64 previous, struct cursor *record)
{
	size_t size = field->scalar & WISP_SCALAR_SIZE;

	if (field->shape == WISP_SHAPE_STRING) {
		cursor_string(record);
	} else if (field->shape == WISP_SHAPE_ARRAY) {
		cursor_take(record, field->count * size);
	} else if (field->scalar != CTF_STRINGS) {
		cursor_take(record, min(previous, UINT32_MAX) * size);
	} else {
		for (u64 i = 0; i < previous && !record->failed; i++)
			cursor_string(record);
	}
}

void ctf_schema_skip(const struct ctf_schema *schema, struct cursor *record)
{
	u64 previous = 0;

	vector_for_each(field, &schema->fields) {
		if (field->shape == WISP_SHAPE_SCALAR) {
			previous = 0;
			cursor_copy(record, &previous, field->scalar & WISP_SCALAR_SIZE);
		} else {
			ctf_field_skip(field, previous, record);
		}
	}
}

static char *type_of(const struct ctf_field *field)
{
	char letter = field->scalar & WISP_SCALAR_FLOAT	 ? 'f' :
		      field->scalar & WISP_SCALAR_HEX	 ? 'x' :
		      field->scalar & WISP_SCALAR_SIGNED ? 's' :
							   'u';
	int bits = 8 * (field->scalar & WISP_SCALAR_SIZE);

	if (field->scalar & WISP_SCALAR_TEXT)
		return string_copy(field->shape == WISP_SHAPE_STRING ? "str" : "text");
	if (field->shape == WISP_SHAPE_ARRAY)
		return string_printf("array(%c%d, %u)", letter, bits, field->count);
	if (field->shape == WISP_SHAPE_SEQUENCE)
		return bits ? string_printf("sequence(%c%d)", letter, bits) :
			      string_copy("sequence(str)");
	return string_printf(field->labels.count ? "enum(%c%d)" : "%c%d", letter, bits);
}

json_t *ctf_schema_json(const struct ctf_schema *schema)
{
	json_t *fields = json_array();

	vector_for_each(field, &schema->fields) {
		autofree char *type = type_of(field);

		json_array_append_new(fields,
				      json_pack("{ss,ss}", "name", field->name, "type", type));
	}
	return json_pack("{so,si,so}", "name", json_text(schema->name), "level", schema->level,
			 "fields", fields);
}
