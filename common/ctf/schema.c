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

struct ctf_field *ctf_add(struct ctf_schema *schema, const char *name, struct wisp_type type)
{
	struct ctf_field *field;

	if (type.shape == WISP_SHAPE_SEQUENCE) {
		autofree char *length = string_printf("_%s_length", name);

		ctf_add_scalar(schema, length, type.count);
	}
	field = vector_add(&schema->fields);
	field->name = string_copy(name);
	field->type = type;
	return field;
}

struct ctf_field *ctf_add_scalar(struct ctf_schema *schema, const char *name, u16 scalar)
{
	return ctf_add(schema, name, WISP_SCALAR_OF(scalar));
}

struct ctf_field *ctf_add_string(struct ctf_schema *schema, const char *name)
{
	return ctf_add(schema, name, WISP_STRING);
}

void ctf_add_label(struct ctf_field *field, const char *name, s64 first, s64 last)
{
	*vector_add(&field->labels) = (struct ctf_label){ string_copy(name), first, last };
}

static bool label_fits(const struct wisp_label *label, u16 scalar)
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
	struct wisp_type type = described->type;
	struct ctf_field *field;

	if (type.shape == WISP_SHAPE_SEQUENCE && !type.count) {
		autofree char *cut = string_printf("_%s_cut", described->name);

		ctf_add(schema, described->name, WISP_SEQUENCE_OF(type.scalar, sizeof(u16)));
		ctf_add_scalar(schema, cut, sizeof(u8));
		return;
	}
	field = ctf_add(schema, described->name, type);
	for (u32 i = 0; type.shape == WISP_SHAPE_SCALAR && i < type.count; i++) {
		struct wisp_label label = wisp_label_next(&described->labels);

		/* A label that the field cannot hold would never be shown anyway. */
		if (label_fits(&label, type.scalar))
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

		if (!description.rest.failed && !(field.type.scalar & WISP_SCALAR_HIDDEN))
			add_described(schema, &field);
	}
	return description.rest.failed || ctf_schema_check(schema) ? NULL : steal(schema);
}

void ctf_field_skip(const struct ctf_field *field, u64 previous, struct cursor *record)
{
	if (field->type.shape == WISP_SHAPE_STRING) {
		cursor_string(record);
	} else if (field->type.shape != WISP_SHAPE_SEQUENCE) {
		cursor_take(record, wisp_type_size(field->type));
	} else if (field->type.scalar != WISP_STRINGS) {
		cursor_take(record, min(previous, UINT32_MAX) * wisp_item_size(field->type));
	} else {
		for (u64 i = 0; i < previous && !record->failed; i++)
			cursor_string(record);
	}
}

/* Returns the value of the last scalar. */
static u64 skip_fields(const struct ctf_field *field, size_t count, struct cursor *record)
{
	u64 previous = 0;

	for (; count; count--, field++) {
		if (field->type.shape == WISP_SHAPE_SCALAR) {
			previous = 0;
			cursor_copy(record, &previous, wisp_item_size(field->type));
		} else {
			ctf_field_skip(field, previous, record);
		}
	}
	return previous;
}

void ctf_schema_skip(const struct ctf_schema *schema, struct cursor *record)
{
	skip_fields(schema->fields.items, schema->fields.count, record);
}

bool ctf_schema_locate(const struct ctf_schema *schema, const char *name,
		       struct ctf_position *position)
{
	*position = (struct ctf_position){ .first = schema->fields.items };
	vector_for_each(field, &schema->fields)
		if (string_is(field->name, name))
			position->field = field;
	if (!position->field)
		return false;
	/* A sequence's length has to be read on the way. */
	while (position->first < position->field && wisp_type_is_fixed(position->first->type) &&
	       position->first[1].type.shape != WISP_SHAPE_SEQUENCE)
		position->offset += wisp_type_size(position->first++->type);
	return true;
}

struct cursor ctf_field_bytes(const struct ctf_position *position, struct cursor record)
{
	struct cursor start;
	u64 previous;

	cursor_take(&record, position->offset);
	previous = skip_fields(position->first, position->field - position->first, &record);
	start = record;
	ctf_field_skip(position->field, previous, &record);
	return cursor_over(start.at, start.left - record.left);
}

char *ctf_type_name(struct wisp_type type, enum ctf_notation notation)
{
	static const struct {
		const char *string, *text, *array, *sequence;
	} formats[] = {
		[CTF_AS_PROBE] = { "str", "text", "array(%s, %u)", "sequence(%s)" },
		[CTF_AS_KERNEL] = { "string", "char[%u]", "%s[%u]", "%s[]" },
	};
	char letter = type.scalar & WISP_SCALAR_FLOAT  ? 'f' :
		      type.scalar & WISP_SCALAR_HEX    ? 'x' :
		      type.scalar & WISP_SCALAR_SIGNED ? 's' :
							 'u';
	autofree char *item = type.scalar == WISP_STRINGS || type.shape == WISP_SHAPE_STRING ?
				      string_copy(formats[notation].string) :
				      string_printf("%c%u", letter, 8 * wisp_item_size(type));

	if (type.scalar & WISP_SCALAR_TEXT && type.shape != WISP_SHAPE_STRING)
		return string_printf(formats[notation].text, type.count);
	if (type.shape == WISP_SHAPE_ARRAY)
		return string_printf(formats[notation].array, item, type.count);
	if (type.shape == WISP_SHAPE_SEQUENCE)
		return string_printf(formats[notation].sequence, item);
	return steal(item);
}

json_t *ctf_schema_json(const struct ctf_schema *schema)
{
	json_t *fields = json_array();

	vector_for_each(field, &schema->fields) {
		autofree char *plain = ctf_type_name(field->type, CTF_AS_PROBE);
		autofree char *type = string_printf(field->labels.count ? "enum(%s)" : "%s", plain);

		json_array_append_new(fields,
				      json_pack("{ss,ss}", "name", field->name, "type", type));
	}
	return json_pack("{so,si,so}", "name", json_text(schema->name), "level", schema->level,
			 "fields", fields);
}
