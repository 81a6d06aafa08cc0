// SPDX-License-Identifier: MIT
#include "consumerd/capture/origin_count.h"

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "consumerd/drain/cells.h"
#include "core/operand.h"

static int refuse_name(const struct ctf_schema *schema, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	vector_for_each(field, &schema->fields)
		suggest(&suggestion, field->name);
	return fail(-ENOENT, "%s has no field '%s'%s", schema->name, name, suggestion.hint);
}

static int bind_number(struct origin_part *part, const struct ctf_schema *schema, const char *name)
{
	if (!ctf_schema_locate(schema, name, &part->position))
		return refuse_name(schema, name);
	if (part->position.field->type.shape != WISP_SHAPE_SCALAR)
		return fail(-ENOENT, "'%s' of %s is not a number; name one that is", name,
			    schema->name);
	return 0;
}

static int bind_key(struct origin_count *bound, const struct count_spec *count,
		    const struct ctf_schema *schema, const char *name)
{
	struct origin_part key = { -1 };

	if (!ctf_schema_locate(schema, name, &key.position)) {
		key = (struct origin_part){ count_key_context(count, name, WISP_FROM_RECORDER) };
		if (key.context == KEY_IMPLIED)
			return 0;
		if (!origin_context(&(struct origin){ .procname = "" }, key.context))
			return refuse_name(schema, name);
		bound->filter.context_mask |= 1ULL << key.context;
	}
	bound->keys[bound->key_count++] = key;
	return 0;
}

int origin_count_bind(struct origin_count *bound, const struct channel *channel,
		      const struct rule *rule, const struct ctf_schema *schema)
{
	const struct count_spec *count = rule->count;
	const struct ctf_position *value = &bound->numbers[WISP_VALUE].position;
	int error = count->of ? bind_number(&bound->numbers[WISP_VALUE], schema, count->of) : 0;

	bound->tally = counting_tally(channel, rule);
	if (value->field && value->field->type.scalar & WISP_SCALAR_SIGNED)
		bound->tally.flags |= WISP_TALLY_SIGNED;
	if (value->field && value->field->type.scalar & WISP_SCALAR_FLOAT)
		bound->tally.flags |= WISP_TALLY_REAL;
	for (u32 i = 0; i < count->pair.count; i++)
		error = error ?: bind_number(&bound->numbers[i], schema, count->pair.items[i]);
	vector_for_each(key, &count->by)
		error = error ?: bind_key(bound, count, schema, *key);
	return error;
}

static struct wisp_value value_of(const struct ctf_position *position, struct cursor fields,
				  enum wisp_kind *kind)
{
	struct cursor bytes = ctf_field_bytes(position, fields);
	struct wisp_value value = {};

	*kind = wisp_field_value(bytes.at, bytes.left, position->field->type, WISP_NO_INDEX,
				 &value);
	return value;
}

static void add_key(struct text *draft, const struct origin_part *key, const struct origin *origin,
		    struct cursor fields)
{
	struct wisp_value value;
	enum wisp_kind kind;

	if (key->context >= 0) {
		text_add(draft, origin_context(origin, key->context),
			 wisp_type_size(wisp_context(key->context)->type));
	} else if (wisp_type_is_fixed(key->position.field->type)) {
		fields = ctf_field_bytes(&key->position, fields);
		text_add(draft, fields.at, fields.left);
	} else {
		value = value_of(&key->position, fields, &kind);
		if (kind == WISP_KIND_TEXT)
			text_add(draft, value.text, strnlen(value.text, value.limit));
		text_add(draft, "", 1);
	}
}

void origin_count_hit(const struct origin_count *bound, struct buffer *buffer,
		      const struct origin *origin, u16 id, struct cursor fields)
{
	static const struct wisp_cell room; /* for the header, and for wisp_draft() after the key */
	struct wisp_timing timing = { origin->context.time, .numbers = { origin->context.tid },
				      origin->context.tid };
	struct text *draft = &origin->context.group->scratch;
	enum wisp_kind kind;

	for (u32 i = 0; i < WISP_NUMBERS; i++)
		if (bound->numbers[i].position.field)
			timing.numbers[i] =
				value_of(&bound->numbers[i].position, fields, &kind).integer;
	draft->length = 0;
	text_add(draft, &room, sizeof(room));
	for (u32 i = 0; i < bound->key_count; i++)
		add_key(draft, &bound->keys[i], origin, fields);
	text_add(draft, &room, sizeof(room));
	cells_count(buffer, origin->context.cpu, id, &bound->tally, &timing, (void *)draft->bytes,
		    draft->length - 2 * sizeof(room));
}
