// SPDX-License-Identifier: MIT
/* Compiles an event's types into the parts, steps and offsets that schema.h pictures. */
#include "analyze/trace/schema.h"
#include "common/base/error.h"
#include "common/base/text.h"

#define PART_BITS_MAX (1ULL << 32)

struct compiler {
	struct event_class *class;
	u64 bits;    /* of the current part, so far */
	bool adrift; /* nested bit fields may have ended inside a byte */
	bool failed;
	bool unaligned;
};

static bool is_word(const struct type *type, const struct schema *schema)
{
	return type->kind == TYPE_INTEGER && type->bits % 8 == 0 && type->align % 8 == 0 &&
	       (type->bits == 8 || !type_is_big_endian(type, schema));
}

static void end_part(struct compiler *compiler, struct step step)
{
	step.fixed = (compiler->bits + 7) / 8;
	*vector_add(&compiler->class->steps) = step;
	compiler->bits = 0;
	compiler->failed |= compiler->class->steps.count >= EVENT_PARTS_MAX;
}

static void align_to(struct compiler *compiler, u32 align)
{
	compiler->adrift &= align < 8;
	if (align > 8)
		end_part(compiler, (struct step){ STEP_ALIGN, .unit = align / 8 });
	else
		compiler->bits = round_up(compiler->bits, align);
}

struct field *class_selected(const struct event_class *class, size_t count, const struct type *type)
{
	struct field *found = NULL;

	for (struct field *field = class->fields.items; field < class->fields.items + count;
	     field++) {
		if (!string_is(field->name, type->selector))
			continue;
		if (type->scope == SCOPE_NEAREST ||
		    field->is_context == (type->scope != SCOPE_PAYLOAD))
			found = field;
		if (found && type->scope == SCOPE_STREAM_CONTEXT)
			break;
	}
	return found;
}

static void place_nested(struct compiler *compiler, struct field *field)
{
	field->form = FORM_NESTED;
	compiler->unaligned |= field->bit;
	compiler->adrift = field->type->has_bits;
	end_part(compiler, (struct step){ STEP_WALK, .field = field });
}

static void place_array(struct compiler *compiler, struct field *field)
{
	const struct type *type = field->type, *element = type->element;
	struct field *length =
		class_selected(compiler->class, field - compiler->class->fields.items, type);

	if (length && length->name[0] == '_')
		length->is_length = true;
	if (!is_word(element, compiler->class->schema) || element->bits % element->align ||
	    (type->selector ? !length || length->form != FORM_WORD : (type->length - 1) >> 24)) {
		place_nested(compiler, field);
		return;
	}
	field->form = type->is_text ? FORM_TEXT : FORM_WORDS;
	field->shift = 64 - element->bits;
	field->is_signed = element->is_signed;
	field->size = type->length * element->bits / 8;
	compiler->bits += type->length * element->bits;
	if (type->selector)
		end_part(compiler, (struct step){ STEP_SEQUENCE, 0, element->bits / 8, length });
}

static void place_field(struct compiler *compiler, struct field *field)
{
	const struct schema *schema = compiler->class->schema;
	const struct type *type = field->type;

	align_to(compiler, type->align);
	compiler->unaligned |= compiler->adrift;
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
		end_part(compiler, (struct step){ STEP_STRING });
	} else if (type->kind == TYPE_ARRAY) {
		place_array(compiler, field);
	} else {
		place_nested(compiler, field);
	}
	compiler->failed |= compiler->bits >= PART_BITS_MAX;
}

/* Whether its event header surely ends at a whole byte. */
static bool ends_whole(const struct stream_class *stream)
{
	return !stream->event_header || !stream->event_header->has_bits || stream->plan.usable;
}

int class_compile(struct event_class *class, const struct stream_class *stream)
{
	const struct type *scopes[] = { stream->event_context, class->context, class->payload };
	struct compiler compiler = { class, .adrift = !ends_whole(stream) };
	u32 next_align = stream->event_header ? stream->event_header->align : 1;
	size_t total = 0;

	if (class->id > EVENT_ID_MAX)
		return fail(-EBADMSG, "the id of '%s' is over %d", class->name, EVENT_ID_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(scopes); i++)
		total += scopes[i] ? scopes[i]->members.count : 0;
	/* Steps point at fields, so these must not move. */
	class->fields.items = zalloc((total + 1) * sizeof(struct field));
	for (size_t i = 0; i < ARRAY_SIZE(scopes); i++) {
		if (!scopes[i])
			continue;
		if (scopes[i]->far_path)
			return fail(-EBADMSG,
				    "'%s' takes a length or tag from '%s'; only the event's own "
				    "fields and contexts can give one",
				    class->name, scopes[i]->far_path);
		align_to(&compiler, scopes[i]->align);
		vector_for_each(member, &scopes[i]->members) {
			struct field *field = &class->fields.items[class->fields.count++];

			field->name = member->name;
			field->type = member->type;
			field->is_context = i < ARRAY_SIZE(scopes) - 1;
			place_field(&compiler, field);
		}
	}
	class->tail = (compiler.bits + 7) / 8;
	if (compiler.unaligned || (next_align < 8 && (compiler.adrift || compiler.bits % 8)))
		return fail(-EBADMSG,
			    "'%s' cannot be read: an event, a nested value and what follows one "
			    "must each start at a whole byte",
			    class->name);
	if (compiler.failed)
		return fail(-EBADMSG, "'%s' has over %d fields of variable size, or one too large",
			    class->name, EVENT_PARTS_MAX - 1);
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

static u64 mask_of(u32 bits)
{
	return ~0ULL >> (64 - bits);
}

void header_compile(struct stream_class *stream, const struct schema *schema)
{
	const struct type *id = member_type(stream->event_header, 0, 2);
	const struct type *forms = member_type(stream->event_header, 1, 2);
	const struct type *time = member_type(member_type(forms, 0, 2), 0, 1);
	const struct type *long_id = member_type(member_type(forms, 1, 2), 0, 2);
	const struct type *long_time = member_type(member_type(forms, 1, 2), 1, 2);

	if (!is_packed(id, schema) || !is_packed(time, schema) || !is_packed(long_id, schema) ||
	    !is_packed(long_time, schema))
		return;
	if (forms->kind != TYPE_VARIANT || stream->event_header->align != 8 ||
	    id->labels.count != 2 || id->labels.items[1].first != mask_of(id->bits) ||
	    id->bits % time->align || id->bits + time->bits > 64 || (id->bits + time->bits) % 8 ||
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
