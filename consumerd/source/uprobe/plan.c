// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/plan.h"

#include "common/base/error.h"
#include "common/elf/operand.h"
#include "consumerd/source/uprobe/resumption.h"
#include "consumerd/source/uprobe/runtime.h"
#include "core/description.h"
#include "core/hash.h"

#define STRING_MAX (HIT_FIELD_MAX - 1)

void plan_free(struct plan *plan)
{
	ctf_schema_free(plan->schema);
	free(plan->steps.items);
	free(plan->omission);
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
	const struct probe_type *type = argument->type;

	if (type)
		return type->size | type->is_signed * WISP_SCALAR_SIGNED |
		       type->hex * WISP_SCALAR_HEX;
	if (argument->depth)
		return 8 | WISP_SCALAR_SIGNED;
	return operand->size |
	       (operand->is_float ? WISP_SCALAR_FLOAT : operand->is_signed * WISP_SCALAR_SIGNED);
}

static int add_argument(struct plan *plan, const struct site *site,
			const struct probe_argument *argument)
{
	struct hit_step step = { .depth = argument->depth };
	int error = find_operand(site, argument->source, &step.value);

	if (error)
		return error;
	for (u32 i = 0; i <= argument->depth; i++)
		step.offsets[i] = argument->offsets[i];
	if (argument->type && !argument->type->size) {
		step.shape = HIT_STRING;
		step.count = STRING_MAX;
		ctf_add_string(plan->schema, argument->name);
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
		ctf_add_scalar(plan->schema, argument->name, scalar_of(argument, &step.value));
	}
	*vector_add(&plan->steps) = step;
	return 0;
}

/* Characters at one argument, and their number in the next. */
static int add_text(struct plan *plan, const struct site *site, const char *name, u32 number)
{
	struct hit_step step = {
		.shape = HIT_SEQUENCE, .count = STRING_MAX, .size = 1, .length_size = sizeof(u16)
	};
	int error = find_operand(site, number, &step.value) ?:
			    find_operand(site, number + 1, &step.length);

	if (error)
		return error;
	ctf_add_sequence(plan->schema, name, 1 | WISP_SCALAR_TEXT, step.length_size);
	*vector_add(&plan->steps) = step;
	return 0;
}

static void omit(struct plan *plan)
{
	free(plan->omission);
	plan->omission = string_copy(failure());
}

static void add_known(struct plan *plan, const struct site *site, const char *fields)
{
	autofree char *words = string_copy(fields);
	char *rest = words, *type;

	for (int number = 0; (type = strsep(&rest, " ")); number++) {
		struct probe_argument argument = { strsep(&type, ":"), number };

		argument.type = probe_type_named(type);
		if (string_is(type, "text") ? add_text(plan, site, argument.name, number++) :
					      add_argument(plan, site, &argument))
			omit(plan);
	}
}

static void add_resumed(struct plan *plan, const struct site *site)
{
	struct hit_step step;

	if (!resumption_step(site, &step))
		return;
	ctf_add_scalar(plan->schema, "resumed", sizeof(u8));
	*vector_add(&plan->steps) = step;
}

static void add_all(struct plan *plan, const struct site *site)
{
	for (u32 number = 0; number < min(note_argument_count(&site->note), HIT_STEPS_MAX);
	     number++) {
		autofree char *name = string_printf("arg%u", number);

		if (add_argument(plan, site, &(struct probe_argument){ name, number }))
			omit(plan);
	}
}

/* The limits are the library's, so that an event is the same by either way. */
static struct hit_step described_step(const struct wisp_field *field)
{
	struct hit_step step = { .size = field->scalar & WISP_SCALAR_SIZE };

	if (field->shape == WISP_SHAPE_STRING) {
		step.shape = HIT_STRING;
		step.count = WISP_FIELD_BYTES_MAX;
	} else if (field->shape == WISP_SHAPE_ARRAY) {
		step.shape = HIT_ARRAY;
		step.count = field->count;
	} else if (field->shape == WISP_SHAPE_SEQUENCE) {
		step.shape = HIT_SEQUENCE;
		step.count = field->count == 1 ? UINT8_MAX : WISP_FIELD_BYTES_MAX / step.size;
		step.length_size = field->count ?: sizeof(u16);
		step.marks_cut = !field->count;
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
static int add_described(struct plan *plan, const struct site *site, const void *bytes, u32 size)
{
	struct wisp_description description = wisp_description_open(bytes, size);
	u32 listed = note_argument_count(&site->note);
	struct block block = { site };

	plan->schema = ctf_schema_of_description(bytes, size);
	for (u32 i = 0; plan->schema && i < description.header.fields; i++) {
		struct wisp_field field = wisp_field_next(&description);
		struct hit_step step = described_step(&field);

		if (!next_in_block(&block, step.shape == HIT_NUMBER ? step.size : sizeof(u64),
				   &step.value) ||
		    (step.shape == HIT_SEQUENCE &&
		     !next_in_block(&block, sizeof(u64), &step.length)))
			return -EINVAL;
		if (!(field.scalar & WISP_SCALAR_HIDDEN))
			*vector_add(&plan->steps) = step;
	}
	return plan->schema && (listed == 1 || listed == block.number) ? 0 : -EINVAL;
}

const void *plan_description(const struct site *site)
{
	if (!site->note.name)
		return NULL;
	vector_for_each(each, &image_events(site->image)->descriptions) {
		const struct wisp_description_header *header = *each;
		autoplan struct plan trial = {};

		if (string_is(wisp_description_open(header, header->size).name, site->name) &&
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
		      struct plan *plan)
{
	const struct wisp_description_header *description =
		probe->has_list ? NULL : plan_description(site);
	autofree char *own_name = event_name(probe, site);
	int error = 0;

	if (description)
		return add_described(plan, site, description, description->size);
	plan->schema = ctf_schema_new(name ?: own_name);
	if (probe->has_list) {
		vector_for_each(argument, &probe->arguments)
			error = error ?: add_argument(plan, site, argument);
	} else if (probe_on_return(probe)) {
		error = add_argument(plan, site,
				     &(struct probe_argument){ "retval", PROBE_RETVAL });
	} else if (site->note.name && runtime_fields(site->name)) {
		add_known(plan, site, runtime_fields(site->name));
		add_resumed(plan, site);
	} else if (site->note.name) {
		add_all(plan, site);
	}
	return error;
}

static bool loads_numbers(const struct plan *plan)
{
	vector_for_each(step, &plan->steps)
		if (step->depth && step->shape == HIT_NUMBER)
			return true;
	return false;
}

/* A hit that needs this count and goes without it is lost. */
static void add_fault_count(struct plan *plan)
{
	if (!plan->steps.count || plan->steps.count == HIT_STEPS_MAX)
		return;
	vector_for_each(field, &plan->schema->fields)
		if (string_is(field->name, "unreadable"))
			return;
	ctf_add_scalar(plan->schema, "unreadable", sizeof(u8));
	*vector_add(&plan->steps) = (struct hit_step){ .shape = HIT_FAULTS };
}

void plan_identify(const struct plan *plan, struct text *identity)
{
	json_auto_t *schema = plan->schema ? ctf_schema_json(plan->schema) : json_object();
	autofree char *fields = json_dumps(schema, JSON_COMPACT);

	text_printf(identity, "%llx %d %s", plan->passage.call, plan->passage.passage.kind, fields);
	vector_for_each(step, &plan->steps) {
		text_add(identity, &step->value, sizeof(step->value));
		text_add(identity, step->offsets, (step->depth + 1) * sizeof(*step->offsets));
	}
}

/* A site that only passes a token on has no event, and a tail call has no result. */
static void fit_to_passage(struct plan *plan, const struct site *site)
{
	autoschema struct ctf_schema *whole = NULL;
	autotext struct text call = {};

	text_printf(&call, "%llx %llx ", site->image->key, site->function);
	plan_identify(plan, &call);
	plan->passage =
		(struct hit_passage){ site->passage, wisp_hash(call.bytes, call.length) | 1 };
	if (site->passage.kind == PASSAGE_HIT || site->passage.kind == PASSAGE_FIRST_TURN)
		return;
	whole = steal(plan->schema);
	plan->steps.count = 0;
	if (site->passage.kind != PASSAGE_TAIL_CALL)
		return;
	plan->schema = ctf_schema_new(whole->name);
	ctf_add_scalar(plan->schema, "tail_call", sizeof(u8));
	*vector_add(&plan->steps) =
		(struct hit_step){ { true, REGISTER_NONE, REGISTER_NONE, .size = 1 }, .size = 1 };
}

int plan_make(const struct probe *probe, const struct site *site, const char *name, bool confined,
	      struct plan *plan)
{
	int error = add_fields(probe, site, name, plan);

	if (!error && (confined || loads_numbers(plan)))
		add_fault_count(plan);
	error = error ?: ctf_schema_check(plan->schema);
	if (!error && (probe_on_return(probe) || site->passage.kind != PASSAGE_HIT))
		fit_to_passage(plan, site);
	return error;
}
