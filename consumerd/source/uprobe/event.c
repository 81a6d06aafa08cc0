// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/event.h"

#include "common/base/error.h"
#include "common/elf/operand.h"
#include "consumerd/source/uprobe/resumption.h"
#include "consumerd/source/uprobe/runtime.h"
#include "core/description.h"
#include "core/hash.h"

#define STRING_MAX (HIT_FIELD_MAX - 1)

void uprobe_event_free(struct uprobe_event *event)
{
	ctf_schema_free(event->schema);
	free(event->steps.items);
	free(event->omission);
}

static int find_operand(const struct site *site, int number, struct operand *operand)
{
	if (site->note.name)
		return note_argument(site->image, &site->note, number, operand);
	*operand = number == PROBE_RETVAL ? operand_in_register(REGISTER_RESULT) :
					    operand_of_argument(site->convention, number);
	return 0;
}

static u16 scalar_of(const struct probe_argument *argument, const struct operand *operand)
{
	if (argument->type)
		return argument->type->scalar;
	if (argument->depth)
		return 8 | WISP_SCALAR_SIGNED;
	return operand->size |
	       (operand->is_float ? WISP_SCALAR_FLOAT : operand->is_signed * WISP_SCALAR_SIGNED);
}

static int add_argument(struct uprobe_event *event, const struct site *site,
			const struct probe_argument *argument)
{
	struct hit_step step = { .depth = argument->depth };
	int error = find_operand(site, argument->source, &step.value);

	if (error)
		return error;
	for (u32 i = 0; i <= argument->depth; i++)
		step.offsets[i] = argument->offsets[i];
	if (argument->type && argument->type->shape == WISP_SHAPE_STRING) {
		step.shape = HIT_STRING;
		step.count = STRING_MAX;
		ctf_add_string(event->schema, argument->name);
		if (site->note.name && !argument->depth && !argument->offsets[0])
			runtime_correct(site, argument->source, &step);
		step.counted =
			site->convention != CONVENTION_C && !argument->offsets[argument->depth];
		/* Results come in the same registers as arguments. */
		if (step.counted)
			step.length =
				operand_of_argument(site->convention, max(argument->source, 0) + 1);
	} else {
		step.size = scalar_of(argument, &step.value) & WISP_SCALAR_SIZE;
		ctf_add_scalar(event->schema, argument->name, scalar_of(argument, &step.value));
	}
	*vector_add(&event->steps) = step;
	return 0;
}

/* Characters at one argument, and their number in the next. */
static int add_text(struct uprobe_event *event, const struct site *site, const char *name,
		    u32 number)
{
	struct hit_step step = {
		.shape = HIT_SEQUENCE, .count = STRING_MAX, .size = 1, .length_size = sizeof(u16)
	};
	int error = find_operand(site, number, &step.value) ?:
			    find_operand(site, number + 1, &step.length);

	if (error)
		return error;
	ctf_add(event->schema, name, WISP_SEQUENCE_OF(1 | WISP_SCALAR_TEXT, step.length_size));
	*vector_add(&event->steps) = step;
	return 0;
}

static void omit(struct uprobe_event *event)
{
	free(event->omission);
	event->omission = string_copy(failure());
}

static void add_known(struct uprobe_event *event, const struct site *site, const char *fields)
{
	autofree char *words = string_copy(fields);
	char *rest = words, *type;

	for (int number = 0; (type = strsep(&rest, " ")); number++) {
		struct probe_argument argument = { strsep(&type, ":"), number };

		argument.type = probe_type_named(type);
		if (string_is(type, "text") ? add_text(event, site, argument.name, number++) :
					      add_argument(event, site, &argument))
			omit(event);
	}
}

static void add_resumed(struct uprobe_event *event, const struct site *site)
{
	struct hit_step step;

	if (!resumption_step(site, &step))
		return;
	ctf_add_scalar(event->schema, "resumed", sizeof(u8));
	*vector_add(&event->steps) = step;
}

static void add_all(struct uprobe_event *event, const struct site *site)
{
	for (u32 number = 0; number < min(note_argument_count(&site->note), HIT_STEPS_MAX);
	     number++) {
		autofree char *name = string_printf("arg%u", number);

		if (add_argument(event, site, &(struct probe_argument){ name, number }))
			omit(event);
	}
}

/* The limits are the library's, so that an event is the same by either way. */
static struct hit_step described_step(const struct wisp_field *field)
{
	struct hit_step step = { .size = field->type.scalar & WISP_SCALAR_SIZE };

	if (field->type.shape == WISP_SHAPE_STRING) {
		step.shape = HIT_STRING;
		step.count = WISP_FIELD_BYTES_MAX;
	} else if (field->type.shape == WISP_SHAPE_ARRAY) {
		step.shape = HIT_ARRAY;
		step.count = field->type.count;
	} else if (field->type.shape == WISP_SHAPE_SEQUENCE) {
		step.shape = HIT_SEQUENCE;
		step.count = field->type.count == 1 ? UINT8_MAX : WISP_FIELD_BYTES_MAX / step.size;
		step.length_size = field->type.count ?: sizeof(u16);
		step.marks_cut = !field->type.count;
	}
	return step;
}

/* The arguments lie packed in one block. A note lists them all, or only the block's start. */
struct block {
	const struct site *site;
	u32 number;
	u32 offset;
};

static bool next_in_block(struct block *block, u8 size, struct operand *operand)
{
	bool listed = note_argument_count(&block->site->note) != 1;

	if (find_operand(block->site, listed ? block->number++ : 0, operand) ||
	    !operand->in_memory || (listed && operand->size != size))
		return false;
	operand->displacement += listed ? 0 : block->offset;
	operand->size = size;
	block->offset += size;
	return true;
}

/* Fails unless the note's arguments are those of the description. */
static int add_described(struct uprobe_event *event, const struct site *site, const void *bytes,
			 u32 size)
{
	struct wisp_description description = wisp_description_open(bytes, size);
	u32 listed = note_argument_count(&site->note);
	struct block block = { site };

	event->schema = ctf_schema_of_description(bytes, size);
	for (u32 i = 0; event->schema && i < description.header.fields; i++) {
		struct wisp_field field = wisp_field_next(&description);
		struct hit_step step = described_step(&field);

		if (!next_in_block(&block, step.shape == HIT_NUMBER ? step.size : sizeof(u64),
				   &step.value) ||
		    (step.shape == HIT_SEQUENCE &&
		     !next_in_block(&block, sizeof(u64), &step.length)))
			return -EINVAL;
		if (!(field.type.scalar & WISP_SCALAR_HIDDEN))
			*vector_add(&event->steps) = step;
	}
	return event->schema && (listed == 1 || listed == block.number) ? 0 : -EINVAL;
}

const void *uprobe_event_description(const struct site *site)
{
	if (!site->note.name)
		return NULL;
	vector_for_each(each, &image_events(site->image)->descriptions) {
		const struct wisp_description_header *header = *each;
		autouprobeevent struct uprobe_event trial = {};

		if (string_is(wisp_description_at(header).name, site->name) &&
		    !add_described(&trial, site, header, header->size))
			return header;
	}
	return NULL;
}

static char *event_name(const struct probe *probe, const struct site *site)
{
	if (probe->kind == PROBE_USDT)
		return string_copy(site->name);
	return string_printf(probe->offset ? "%s:%s+%llu" : "%s:%s", probe_kind_name(probe->kind),
			     site->name, probe->offset);
}

static int add_fields(const struct probe *probe, const struct site *site, const char *name,
		      struct uprobe_event *event)
{
	const struct wisp_description_header *description =
		probe->has_list ? NULL : uprobe_event_description(site);
	autofree char *own_name = event_name(probe, site);
	int error = 0;

	if (description)
		return add_described(event, site, description, description->size);
	event->schema = ctf_schema_new(name ?: own_name);
	if (probe->has_list) {
		vector_for_each(argument, &probe->arguments)
			error = error ?: add_argument(event, site, argument);
	} else if (probe_on_return(probe)) {
		error = add_argument(event, site,
				     &(struct probe_argument){ "retval", PROBE_RETVAL });
	} else if (site->note.name && runtime_fields(site->name)) {
		add_known(event, site, runtime_fields(site->name));
		add_resumed(event, site);
	} else if (site->note.name) {
		add_all(event, site);
	}
	return error;
}

static bool loads_numbers(const struct uprobe_event *event)
{
	vector_for_each(step, &event->steps)
		if (step->depth && step->shape == HIT_NUMBER)
			return true;
	return false;
}

/* A hit that needs this count and goes without it is lost. */
static void add_fault_count(struct uprobe_event *event)
{
	if (!event->steps.count || event->steps.count == HIT_STEPS_MAX)
		return;
	vector_for_each(field, &event->schema->fields)
		if (string_is(field->name, "unreadable"))
			return;
	ctf_add_scalar(event->schema, "unreadable", sizeof(u8));
	*vector_add(&event->steps) = (struct hit_step){ .shape = HIT_FAULTS };
}

void uprobe_event_identify(const struct uprobe_event *event, struct text *identity)
{
	json_auto_t *schema = event->schema ? ctf_schema_json(event->schema) : json_object();
	autofree char *fields = json_dumps(schema, JSON_COMPACT);

	text_printf(identity, "%llx %d %s", event->passage.call, event->passage.passage.kind,
		    fields);
	vector_for_each(step, &event->steps) {
		text_add(identity, &step->value, sizeof(step->value));
		text_add(identity, step->offsets, (step->depth + 1) * sizeof(*step->offsets));
	}
}

/* A site that only passes a token on has no event, and a tail call has no result. */
static void fit_to_passage(struct uprobe_event *event, const struct site *site)
{
	autoschema struct ctf_schema *whole = NULL;
	autotext struct text call = {};

	text_printf(&call, "%llx %llx ", site->image->key, site->function);
	uprobe_event_identify(event, &call);
	event->passage =
		(struct hit_passage){ site->passage, wisp_hash(call.bytes, call.length) | 1 };
	if (site->passage.kind == PASSAGE_HIT || site->passage.kind == PASSAGE_FIRST_TURN)
		return;
	whole = steal(event->schema);
	event->steps.count = 0;
	if (site->passage.kind != PASSAGE_TAIL_CALL)
		return;
	event->schema = ctf_schema_new(whole->name);
	ctf_add_scalar(event->schema, "tail_call", sizeof(u8));
	*vector_add(&event->steps) =
		(struct hit_step){ { true, REGISTER_NONE, REGISTER_NONE, .size = 1 }, .size = 1 };
}

int uprobe_event_make(const struct probe *probe, const struct site *site, const char *name,
		      bool confined, struct uprobe_event *event)
{
	int error = add_fields(probe, site, name, event);

	if (!error && (confined || loads_numbers(event)))
		add_fault_count(event);
	error = error ?: ctf_schema_check(event->schema);
	if (!error && (probe_on_return(probe) || site->passage.kind != PASSAGE_HIT))
		fit_to_passage(event, site);
	return error;
}
