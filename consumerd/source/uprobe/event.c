// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/event.h"

#include <assert.h>

#include "bpf/uprobe.h"
#include "common/base/error.h"
#include "common/elf/operand.h"
#include "consumerd/source/uprobe/resumption.h"
#include "consumerd/source/uprobe/runtime.h"
#include "core/description.h"
#include "core/hash.h"

#define STRING_MAX (WISP_LIMIT_MAX - 1)

static_assert(WISP_ARRAY_BYTES_MAX <= WISP_LIMIT_MAX, "BPF has room for any described array");
/* The longest field is a string of Go's on the stack, whose length is found like its pointer. */
static_assert(WISP_FIELDS_MAX * 2 * (PROBE_DEPTH_MAX + 3) <= HIT_STEPS_MAX, "and for any event");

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

/* Follows the argument's first @depth pointers. Returns the offset that comes after them. */
static s64 follow(uprobe_steps *steps, const struct operand *operand,
		  const struct probe_argument *argument, u32 depth)
{
	s64 add = steps_load(steps, operand) + argument->offsets[0];

	for (u32 i = 1; i <= depth; i++) {
		steps_add(steps, WISP_STEP_FOLLOW, sizeof(u64), add);
		add = argument->offsets[i];
	}
	return add;
}

/* A string of Go's has no NUL. Its length comes after its pointer, in memory or as an argument. */
static void load_go_length(uprobe_steps *steps, const struct site *site,
			   const struct operand *operand, const struct probe_argument *argument)
{
	/* Results come in the same registers as arguments. */
	struct operand next = operand_of_argument(site->convention, max(argument->source, 0) + 1);

	if (!argument->depth) {
		steps_load_length(steps, &next);
		return;
	}
	steps_add(steps, WISP_STEP_FOLLOW, sizeof(u64),
		  follow(steps, operand, argument, argument->depth - 1) + sizeof(u64));
	steps_add(steps, WISP_STEP_LENGTH, 0, 0);
}

static void add_string(uprobe_steps *steps, const struct site *site, const struct operand *operand,
		       const struct probe_argument *argument)
{
	struct wisp_step read = { WISP_STEP_READ_STRING, WISP_PROBE_MARKS, .limit = STRING_MAX };

	if (site->note.name && !argument->depth && !argument->offsets[0])
		runtime_correct(site, argument->source, operand, steps, &read);
	if (site->convention != CONVENTION_C && !argument->offsets[argument->depth]) {
		load_go_length(steps, site, operand, argument);
		read.flags |= WISP_COUNTED;
	}
	read.add += follow(steps, operand, argument, argument->depth);
	*vector_add(steps) = read;
}

static int add_argument(struct uprobe_event *event, const struct site *site,
			const struct probe_argument *argument)
{
	struct operand operand;
	int error = find_operand(site, argument->source, &operand);
	u16 scalar;
	s64 add;

	if (error)
		return error;
	if (argument->type && argument->type->shape == WISP_SHAPE_STRING) {
		ctf_add_string(event->schema, argument->name);
		add_string(&event->steps, site, &operand, argument);
		return 0;
	}
	scalar = scalar_of(argument, &operand);
	ctf_add_scalar(event->schema, argument->name, scalar);
	add = follow(&event->steps, &operand, argument, argument->depth);
	if (argument->depth) { /* the last read is of the number itself */
		event->steps.items[event->steps.count - 1].size = scalar & WISP_SCALAR_SIZE;
		event->may_fault = true;
	}
	steps_add_number(&event->steps, scalar & WISP_SCALAR_SIZE, add);
	return 0;
}

/* Characters at one argument, and their number in the next. */
static int add_text(struct uprobe_event *event, const struct site *site, const char *name,
		    u32 number)
{
	struct wisp_step read = { WISP_STEP_READ_SEQUENCE, .size = 1, .limit = STRING_MAX,
				  .count_size = sizeof(u16) };
	struct operand text, length;
	int error = find_operand(site, number, &text) ?: find_operand(site, number + 1, &length);

	if (error)
		return error;
	ctf_add(event->schema, name, WISP_SEQUENCE_OF(WISP_CHAR, read.count_size));
	steps_load_length(&event->steps, &length);
	read.add = steps_load(&event->steps, &text);
	*vector_add(&event->steps) = read;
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

static void add_all(struct uprobe_event *event, const struct site *site)
{
	for (u32 number = 0; number < min(note_argument_count(&site->note), WISP_FIELDS_MAX);
	     number++) {
		autofree char *name = string_printf("arg%u", number);

		if (add_argument(event, site, &(struct probe_argument){ name, number }))
			omit(event);
	}
}

/* The limits are libwisp's, so that an event is the same whichever of the two records it. */
static void add_described_field(uprobe_steps *steps, struct wisp_type type,
				const struct operand *value, const struct operand *length)
{
	u16 size = wisp_item_size(type);
	struct wisp_step read = { WISP_STEP_READ_ARRAY, .size = size, .limit = type.count };

	if (type.shape == WISP_SHAPE_SCALAR) {
		steps_add_number(steps, size, steps_load(steps, value));
		return;
	}
	if (type.shape == WISP_SHAPE_STRING) {
		read = (struct wisp_step){ WISP_STEP_READ_STRING, WISP_PROBE_MARKS,
					   .limit = WISP_FIELD_BYTES_MAX };
	} else if (type.shape == WISP_SHAPE_SEQUENCE) {
		steps_load_length(steps, length);
		read.kind = WISP_STEP_READ_SEQUENCE;
		read.flags = type.count ? 0 : WISP_CUT_BYTE;
		read.limit = type.count == 1 ? UINT8_MAX : WISP_FIELD_BYTES_MAX / size;
		read.count_size = type.count ?: sizeof(u16);
	}
	read.add = steps_load(steps, value);
	*vector_add(steps) = read;
}

/* The arguments lie packed in one block. A note lists them all, or only the block's start. */
struct argument_block {
	const struct site *site;
	u32 number;
	u32 offset;
};

static bool next_in_block(struct argument_block *block, u8 size, struct operand *operand)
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
	struct argument_block block = { site };

	event->schema = ctf_schema_of_description(bytes, size);
	for (u32 i = 0; event->schema && i < description.header.fields; i++) {
		struct wisp_type type = wisp_field_next(&description).type;
		u8 width = min(wisp_argument_size(type), sizeof(u64));
		struct operand value, length;

		if (!next_in_block(&block, width, &value) ||
		    (type.shape == WISP_SHAPE_SEQUENCE &&
		     !next_in_block(&block, sizeof(u64), &length)))
			return -EINVAL;
		if (!(type.scalar & WISP_SCALAR_HIDDEN))
			add_described_field(&event->steps, type, &value, &length);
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
		if (resumption_add_steps(site, &event->steps))
			ctf_add_scalar(event->schema, "resumed", sizeof(u8));
	} else if (site->note.name) {
		add_all(event, site);
	}
	return error;
}

/* Without this field a number that could not be read would pass for 0, so its hit is lost. */
static void add_fault_count(struct uprobe_event *event)
{
	if (!event->steps.count || event->schema->fields.count >= WISP_FIELDS_MAX)
		return;
	vector_for_each(field, &event->schema->fields)
		if (string_is(field->name, "unreadable"))
			return;
	ctf_add_scalar(event->schema, "unreadable", sizeof(u8));
	steps_add(&event->steps, WISP_STEP_FAULTS, 0, 0);
}

void uprobe_event_identify(const struct uprobe_event *event, struct text *identity)
{
	json_auto_t *schema = event->schema ? ctf_schema_json(event->schema) : json_object();
	autofree char *fields = json_dumps(schema, JSON_COMPACT);

	text_printf(identity, "%llx %d %s", event->call, event->action.kind, fields);
	vector_for_each(step, &event->steps)
		text_add(identity, step, sizeof(*step));
}

/* A site that only passes a token on has no event, and a tail call has no result. */
static void fit_to_action(struct uprobe_event *event, const struct site *site)
{
	autoschema struct ctf_schema *whole = NULL;
	autotext struct text call = {};

	text_printf(&call, "%llx %llx ", site->image->key, site->function);
	uprobe_event_identify(event, &call);
	event->action = site->action;
	event->call = wisp_hash(call.bytes, call.length) | 1;
	if (site->action.kind == BREAKPOINT_RECORD || site->action.kind == BREAKPOINT_LOOP_ENTRY)
		return;
	whole = steal(event->schema);
	event->steps.count = 0;
	if (site->action.kind != BREAKPOINT_TAIL_CALL)
		return;
	event->schema = ctf_schema_new(whole->name);
	ctf_add_scalar(event->schema, "tail_call", sizeof(u8));
	steps_add(&event->steps, WISP_STEP_LOAD, 0, 0); /* with no mask: 0 */
	steps_add_number(&event->steps, sizeof(u8), true);
}

int uprobe_event_make(const struct probe *probe, const struct site *site, const char *name,
		      bool confined, struct uprobe_event *event)
{
	int error = add_fields(probe, site, name, event);

	if (!error && (confined || event->may_fault))
		add_fault_count(event);
	error = error ?: ctf_schema_check(event->schema);
	if (!error && (probe_on_return(probe) || site->action.kind != BREAKPOINT_RECORD))
		fit_to_action(event, site);
	return error;
}
