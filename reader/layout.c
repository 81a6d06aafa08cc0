// SPDX-License-Identifier: MIT
/* Compiles an event class's types into the parts, steps and offsets that schema.h describes. */
#include "common/base/error.h"
#include "common/base/text.h"
#include "reader/schema.h"

#define PART_BITS_MAX (1ULL << 32)
#define EVENT_SCOPES (SCOPE_COUNT - SCOPE_STREAM_CONTEXT)

struct layout_compiler {
	struct event_class *class;
	u64 bits;	      /* of the current part, so far */
	bool may_be_mid_byte; /* nested bit fields may have ended inside a byte */
	bool failed;
	bool unaligned;
};

static bool is_word(const struct type *type, const struct schema *schema)
{
	return type->kind == TYPE_INTEGER && type->bits % 8 == 0 && type->align % 8 == 0 &&
	       (type->bits == 8 || !type_is_big_endian(type, schema));
}

static void end_part(struct layout_compiler *compiler, struct decode_step step)
{
	step.fixed = (compiler->bits + 7) / 8;
	*vector_add(&compiler->class->steps) = step;
	compiler->bits = 0;
	compiler->failed |= compiler->class->steps.count >= EVENT_PARTS_MAX;
}

static void align_to(struct layout_compiler *compiler, u32 align)
{
	compiler->may_be_mid_byte &= align < 8;
	if (align > 8)
		end_part(compiler, (struct decode_step){ STEP_ALIGN, .unit = align / 8 });
	else
		compiler->bits = round_up(compiler->bits, align);
}

struct field *class_selected(const struct event_class *class, size_t count, const struct type *type)
{
	while (type->selector.path && count--)
		if (string_is(class->fields.items[count].name, bare_name(type->selector.path)))
			return &class->fields.items[count];
	return NULL;
}

static struct field *find_length(const struct event_class *class, const struct field *field)
{
	struct field *length = class_selected(class, field - class->fields.items, field->type);

	if (length && length->name[0] == '_')
		length->is_length = true;
	return length;
}

static bool is_made_of_words(const struct type *array, const struct schema *schema)
{
	return is_word(array->element, schema) && array->element->bits % array->element->align == 0;
}

static void describe_words(struct field *field)
{
	field->form = field->type->is_text ? FORM_TEXT : FORM_WORDS;
	field->shift = 64 - field->type->element->bits;
	field->is_signed = field->type->element->is_signed;
}

static void place_nested(struct layout_compiler *compiler, struct field *field)
{
	field->form = FORM_NESTED;
	compiler->unaligned |= field->bit;
	compiler->may_be_mid_byte = field->type->has_bits;
	end_part(compiler, (struct decode_step){ STEP_WALK, .field = field });
}

static void place_array(struct layout_compiler *compiler, struct field *field)
{
	const struct type *type = field->type, *element = type->element;
	struct field *length = find_length(compiler->class, field);

	if (!is_made_of_words(type, compiler->class->schema) ||
	    (type->selector.path ? !length || length->form != FORM_WORD :
				   (type->length - 1) >> 24)) {
		place_nested(compiler, field);
		return;
	}
	describe_words(field);
	field->size = type->length * element->bits / 8;
	compiler->bits += type->length * element->bits;
	if (type->selector.path)
		end_part(compiler,
			 (struct decode_step){ STEP_SEQUENCE, 0, element->bits / 8, length });
}

static void place_field(struct layout_compiler *compiler, struct field *field)
{
	const struct schema *schema = compiler->class->schema;
	const struct type *type = field->type;

	align_to(compiler, type->align);
	compiler->unaligned |= compiler->may_be_mid_byte;
	field->part = compiler->class->steps.count;
	field->offset = compiler->bits / 8;
	field->bit = compiler->bits % 8;
	if (type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT) {
		field->form = is_word(type, schema) ? FORM_WORD : FORM_NUMBER;
		field->shift = 64 - type->bits;
		field->is_signed = type->is_signed;
		field->big_endian = type_is_big_endian(type, schema);
		field->size = (field->bit + type->bits + 7) / 8;
		compiler->bits += type->bits;
	} else if (type->kind == TYPE_STRING) {
		field->form = FORM_TEXT;
		end_part(compiler, (struct decode_step){ STEP_STRING });
	} else if (type->kind == TYPE_ARRAY) {
		place_array(compiler, field);
	} else {
		place_nested(compiler, field);
	}
	compiler->failed |= compiler->bits >= PART_BITS_MAX;
}

static void list_fields(struct event_class *class, const struct type *const scopes[EVENT_SCOPES])
{
	size_t total = 0;

	for (size_t i = 0; i < EVENT_SCOPES; i++)
		total += scopes[i] ? scopes[i]->members.count : 0;
	/* Steps point at fields, so these must not move. */
	free(class->fields.items);
	class->fields.items = zalloc((total + 1) * sizeof(struct field));
	class->fields.count = 0;
	for (size_t i = 0; i < EVENT_SCOPES; i++)
		for (size_t j = 0; scopes[i] && j < scopes[i]->members.count; j++)
			if (scopes[i]->members.items[j].name)
				class->fields.items[class->fields.count++] =
					(struct field){ .name = scopes[i]->members.items[j].name,
							.type = scopes[i]->members.items[j].type,
							.is_context = i < EVENT_SCOPES - 1 };
}

/* False if the class must be walked, as when one of its fields advances the clock. */
static bool compile_steps(struct layout_compiler *compiler,
			  const struct type *const scopes[EVENT_SCOPES])
{
	struct event_class *class = compiler->class;
	struct field *field = class->fields.items;

	for (size_t i = 0; i < EVENT_SCOPES; i++) {
		if (!scopes[i])
			continue;
		if (scopes[i]->needs_walk || scopes[i]->clock)
			return false;
		align_to(compiler, scopes[i]->align);
		for (size_t j = 0; j < scopes[i]->members.count; j++)
			place_field(compiler, field++);
	}
	class->tail = (compiler->bits + 7) / 8;
	return !compiler->unaligned && (class->stream->event_header ||
					(!compiler->may_be_mid_byte && compiler->bits % 8 == 0));
}

static bool place_walked_fields(struct event_class *class)
{
	u32 numbers = 0, part = 1;

	vector_for_each(field, &class->fields) {
		const struct type *type = field->type;

		if (type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT) {
			field->form = type->kind == TYPE_INTEGER ? FORM_WORD : FORM_NUMBER;
			field->shift = 64 - min(type->bits, 64);
			field->is_signed = type->is_signed;
			field->size = sizeof(u64);
			field->offset = numbers++ * sizeof(u64);
			continue;
		}
		field->form = type->kind == TYPE_STRING ? FORM_TEXT : FORM_NESTED;
		if (type->kind == TYPE_ARRAY && is_made_of_words(type, class->schema))
			describe_words(field);
		if (type->kind == TYPE_ARRAY && type->selector.owner)
			find_length(class, field);
		field->part = part;
		part += 2;
	}
	return part <= EVENT_PARTS_MAX + 1;
}

int class_compile(struct event_class *class)
{
	const struct type *scopes[] = { class->stream->event_context, class->context,
					class->payload };
	struct layout_compiler compiler = { class };

	if (class->id > EVENT_ID_MAX)
		return fail(-EBADMSG, "the id of '%s' is over %d", class->name, EVENT_ID_MAX);
	list_fields(class, scopes);
	class->is_walked = class->stream->is_walked || !compile_steps(&compiler, scopes);
	if (class->is_walked) {
		class->steps.count = 0;
		list_fields(class, scopes);
		compiler.failed = !place_walked_fields(class);
	}
	if (compiler.failed)
		return fail(-EBADMSG, "'%s' has over %d fields of variable size, or one too large",
			    class->name,
			    class->is_walked ? EVENT_PARTS_MAX / 2 : EVENT_PARTS_MAX - 1);
	return 0;
}

static const struct type *member_type(const struct type *type, size_t index, size_t count)
{
	return type && type->members.count == count ? type->members.items[index].type : NULL;
}

static bool is_packed(const struct type *type, const struct schema *schema)
{
	return type && type->kind == TYPE_INTEGER && type->align <= 8 &&
	       !type_is_big_endian(type, schema);
}

static void plan_header(struct stream_class *stream, const struct schema *schema)
{
	const struct type *id = member_type(stream->event_header, 0, 2);
	const struct type *forms = member_type(stream->event_header, 1, 2);
	const struct type *time = member_type(member_type(forms, 0, 2), 0, 1);
	const struct type *long_id = member_type(member_type(forms, 1, 2), 0, 2);
	const struct type *long_time = member_type(member_type(forms, 1, 2), 1, 2);

	if (!is_packed(id, schema) || !is_packed(time, schema) || !is_packed(long_id, schema) ||
	    !is_packed(long_time, schema))
		return;
	if (forms->kind != TYPE_VARIANT || stream->event_header->needs_walk ||
	    stream->event_header->align != 8 || id->labels.count != 2 ||
	    id->labels.items[1].first != mask_of(id->bits) || id->bits % time->align ||
	    id->bits + time->bits > 64 || (id->bits + time->bits) % 8 ||
	    !is_word(long_id, schema) || long_time->bits != 64)
		return;
	stream->plan = (struct header_plan){
		.usable = true,
		.id_bits = id->bits,
		.short_size = (id->bits + time->bits) / 8,
		.long_id_offset = (id->bits + 7) / 8,
		.long_size = (id->bits + 7) / 8 + long_id->bits / 8 + sizeof(u64),
		.id_mask = mask_of(id->bits),
		.time_mask = mask_of(time->bits),
		.long_id_mask = mask_of(long_id->bits),
	};
}

static bool has_bits(const struct type *type)
{
	return type && type->has_bits;
}

/* Compiled events start at a whole byte, and so do their fields. */
void header_compile(struct stream_class *stream)
{
	const struct type *header = stream->event_header;

	plan_header(stream, stream->schema);
	if (header)
		stream->is_walked = !stream->plan.usable &&
				    (header->align < 8 || header->has_bits || header->needs_walk);
	else
		stream->is_walked =
			has_bits(stream->schema->packet_header) || has_bits(stream->packet_context);
}
