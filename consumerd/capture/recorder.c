// SPDX-License-Identifier: MIT
#include "consumerd/capture/recorder.h"

#include "common/base/error.h"
#include "common/model/perf_counter.h"
#include "core/filter_run.h"

enum form {
	FORM_NUMBER,
	FORM_NAME,
	FORM_NAMESPACE,
	FORM_KERNEL_STACK,
	FORM_USER_STACK,
};

#define NUMBER(member) FORM_NUMBER, offsetof(struct origin, member)

/* Ids are as the daemon sees them, under either name, so `pid_ns` is the daemon's too. */
static const struct origin_context {
	const char *name;
	enum form form;
	size_t offset;
} known[] = {
	{ "pid", NUMBER(pid) },
	{ "tid", NUMBER(tid) },
	{ "vpid", NUMBER(pid) },
	{ "vtid", NUMBER(tid) },
	{ "uid", NUMBER(uid) },
	{ "gid", NUMBER(gid) },
	{ "vuid", NUMBER(uid) },
	{ "vgid", NUMBER(gid) },
	{ "cpu_id", NUMBER(cpu_id) },
	{ "procname", FORM_NAME },
	{ "pid_ns", FORM_NAMESPACE },
	{ "callstack_kernel", FORM_KERNEL_STACK },
	{ "callstack_user", FORM_USER_STACK },
};

static const struct origin_context *context_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (string_is(known[i].name, name))
			return &known[i];
	return NULL;
}

static bool add_context(struct recorder *recorder, struct ctf_schema *schema, const char *name)
{
	const struct origin_context *context = context_named(name);

	/* Readers would take pid and tid for the kernel's own. */
	if (context && context < &known[2] && processes_namespaced(&(struct stat){}))
		context += 2;
	for (u32 i = 0; i < recorder->context_count; i++)
		if (recorder->contexts[i] == context)
			return true;
	/* Beside the kernel's events, it would be taken for the task's own namespace. */
	if (!context || (context->form == FORM_NAMESPACE && !recorder->pid_namespace))
		return false;
	recorder->contexts[recorder->context_count++] = context;
	if (context->form == FORM_NUMBER)
		ctf_add_scalar(schema, context->name, 4 | WISP_SCALAR_SIGNED);
	else if (context->form == FORM_NAMESPACE)
		ctf_add_scalar(schema, context->name, sizeof(recorder->pid_namespace));
	else if (context->form == FORM_NAME)
		ctf_add_array(schema, context->name, 1 | WISP_SCALAR_TEXT, TASK_NAME_SIZE);
	else
		ctf_add_sequence(schema, context->name, 8 | WISP_SCALAR_HEX, sizeof(u16));
	return true;
}

static bool is_counter(const struct recorder *recorder, const char *name)
{
	return recorder->has_counters && string_after(name, PERF_CPU_PREFIX);
}

int recorder_open(struct recorder *recorder, struct channel *channel, const char *folder,
		  const char *const *implied)
{
	struct buffer_spec spec = { folder, "ust", channel->geometry, ctf_schema_new("contexts") };
	struct stat namespace = {};

	processes_namespaced(&namespace);
	recorder->pid_namespace = channel->domain == DOMAIN_USER ? namespace.st_ino : 0;
	while (*implied)
		add_context(recorder, spec.contexts, *implied++);
	vector_for_each(name, &channel->contexts)
		if (!is_counter(recorder, *name) && !add_context(recorder, spec.contexts, *name))
			session_note(channel->session, "events in %s/ go without context '%s'",
				     folder, *name);
	vector_for_each(name, &channel->contexts)
		if (is_counter(recorder, *name))
			ctf_add_scalar(spec.contexts, *name, sizeof(u64));
	recorder->channel_contexts = channel->contexts.count;
	return buffer_create(channel, &spec, &recorder->buffer) ?:
		       stacks_open(channel, &recorder->stacks);
}

void recorder_close(struct recorder *recorder)
{
	stacks_close(recorder->stacks);
	buffer_destroy(recorder->buffer);
	text_free(&recorder->record);
}

int recorder_check(const struct recorder *recorder)
{
	const struct channel *channel = recorder->buffer->channel;

	if (channel->contexts.count == recorder->channel_contexts)
		return 0;
	return fail(-EBUSY, "channel '%s' has recorded already; add contexts before 'start'",
		    channel->name);
}

void filter_list_free(filter_list *filters)
{
	vector_for_each(filter, filters)
		free(*filter);
	free(filters->items);
	*filters = (filter_list){};
}

/* A target is followed with its descendants, which a tracker's list of ids would leave out. */
int recorder_filter(const struct channel *channel, const struct rule *rule,
		    struct wisp_filter **result)
{
	autofree struct wisp_filter *filter = NULL;
	int error = channel->session->target.pid ? filter_compile(rule->filter, NULL, 0, &filter) :
						   channel_filter(channel, rule, &filter);

	for (u32 i = 0; !error && filter && i < filter->operand_count; i++) {
		const char *name = wisp_operand_name(filter, i);
		const struct origin_context *context = context_named(name);

		if (wisp_filter_operand(filter, i)->context &&
		    (!context || context->form > FORM_NAME))
			return fail(-EINVAL,
				    "'%s' cannot be filtered by $ctx.%s; there are pid, tid, uid, "
				    "gid, cpu_id and procname",
				    rule->pattern, name);
	}
	*result = steal(filter);
	return error;
}

static bool is_owner(const struct origin_context *context)
{
	return context && (context->offset == offsetof(struct origin, uid) ||
			   context->offset == offsetof(struct origin, gid));
}

bool recorder_reads_owner(const struct recorder *recorder, const filter_list *filters)
{
	for (u32 i = 0; i < recorder->context_count; i++)
		if (is_owner(recorder->contexts[i]))
			return true;
	vector_for_each(filter, filters)
		for (u32 i = 0; *filter && i < (*filter)->operand_count; i++)
			if (is_owner(context_named(wisp_operand_name(*filter, i))))
				return true;
	return false;
}

struct subject {
	const struct wisp_filter *filter;
	const struct origin *origin;
	const struct ctf_schema *schema;
	struct cursor fields;
};

static enum wisp_kind load_number(struct cursor bytes, u16 scalar, struct wisp_value *value)
{
	u32 size = scalar & WISP_SCALAR_SIZE, unused_bits = 64 - 8 * size;
	struct cursor same = bytes;
	u64 word = 0;

	cursor_copy(&bytes, &word, size);
	if (bytes.failed)
		return WISP_KIND_NONE;
	if (scalar & WISP_SCALAR_FLOAT) {
		value->real = unused_bits ? cursor_get(&same, float) : cursor_get(&same, double);
		return WISP_KIND_REAL;
	}
	word = scalar & WISP_SCALAR_BIG_ENDIAN ? __builtin_bswap64(word) : word << unused_bits;
	value->integer =
		scalar & WISP_SCALAR_SIGNED ? (s64)word >> unused_bits : (s64)(word >> unused_bits);
	return wisp_integer_kind(value->integer, scalar & WISP_SCALAR_SIGNED);
}

static enum wisp_kind load_text(const void *text, size_t limit, struct wisp_value *value)
{
	*value = (struct wisp_value){ .text = text, .limit = limit };
	return WISP_KIND_TEXT;
}

/* The bytes of field @number: what the fields up to it take, less what those before it take. */
static struct cursor field_bytes(const struct subject *subject, size_t number)
{
	struct ctf_schema start = *subject->schema;
	struct cursor before = subject->fields, after = subject->fields;

	start.fields.count = number;
	ctf_schema_skip(&start, &before);
	start.fields.count++;
	ctf_schema_skip(&start, &after);
	return cursor_over(before.at, before.left - after.left);
}

static enum wisp_kind load_field(const struct subject *subject, const struct ctf_field *field,
				 u32 index, struct wisp_value *value)
{
	struct cursor bytes = field_bytes(subject, field - subject->schema->fields.items);

	if (field->shape == WISP_SHAPE_SCALAR)
		return index == WISP_NO_INDEX ? load_number(bytes, field->scalar, value) :
						WISP_KIND_NONE;
	if (index == WISP_NO_INDEX)
		return field->scalar & WISP_SCALAR_TEXT ? load_text(bytes.at, bytes.left, value) :
							  WISP_KIND_NONE;
	cursor_take(&bytes, (u64)index * (field->scalar & WISP_SCALAR_SIZE));
	return load_number(bytes, field->scalar, value);
}

static enum wisp_kind load(const void *source, u32 number, struct wisp_value *value)
{
	const struct subject *subject = source;
	const struct wisp_operand *operand = wisp_filter_operand(subject->filter, number);
	const char *name = wisp_operand_name(subject->filter, number);
	const struct origin_context *context = operand->context ? context_named(name) : NULL;

	if (context && context->form == FORM_NAME)
		return load_text(subject->origin->procname, TASK_NAME_SIZE, value);
	if (context)
		return load_number(cursor_over((const u8 *)subject->origin + context->offset, 4), 4,
				   value);
	vector_for_each(field, &subject->schema->fields)
		if (string_is(field->name, name))
			return load_field(subject, field, operand->index, value);
	return WISP_KIND_NONE;
}

bool recorder_passes(const filter_list *filters, const struct origin *origin,
		     const struct ctf_schema *schema, struct cursor fields)
{
	vector_for_each(filter, filters)
		if (!*filter ||
		    wisp_filter_run(*filter, load,
				    &(struct subject){ *filter, origin, schema, fields }))
			return true;
	return false;
}

static void add_frames(struct text *record, const u64 *frames, u16 count)
{
	text_add(record, &count, sizeof(count));
	if (count)
		text_add(record, frames, count * sizeof(*frames));
}

static void add_kernel_stack(struct recorder *recorder, const struct origin *origin)
{
	struct witness witness = { processes_get(&recorder->stacks->processes, origin->pid),
				   origin->tid, origin->time };

	for (u32 i = 0; i < origin->kernel_depth; i++)
		catalog_kernel_address(recorder->stacks->catalog, &witness,
				       origin->kernel_frames[i] - !!i);
	add_frames(&recorder->record, origin->kernel_frames, origin->kernel_depth);
}

static void add_user_stack(struct recorder *recorder, const struct origin *origin)
{
	u64 frames[RECORDER_FRAMES_MAX];

	add_frames(&recorder->record, frames,
		   stacks_unwind(recorder->stacks, origin->pid, origin->tid, origin->time,
				 &origin->stack, frames, ARRAY_SIZE(frames)));
}

void recorder_write(struct recorder *recorder, const struct origin *origin, u16 id,
		    struct cursor fields)
{
	struct text *record = &recorder->record;

	record->length = 0;
	for (u32 i = 0; i < recorder->context_count; i++) {
		const struct origin_context *context = recorder->contexts[i];

		if (context->form == FORM_NUMBER)
			text_add(record, (const u8 *)origin + context->offset, sizeof(u32));
		else if (context->form == FORM_NAME)
			text_add(record, origin->procname, TASK_NAME_SIZE);
		else if (context->form == FORM_NAMESPACE)
			text_add(record, &recorder->pid_namespace, sizeof(recorder->pid_namespace));
		else if (context->form == FORM_KERNEL_STACK)
			add_kernel_stack(recorder, origin);
		else
			add_user_stack(recorder, origin);
	}
	if (origin->counts.left)
		text_add(record, origin->counts.at, origin->counts.left);
	text_add(record, fields.at, fields.left);
	buffer_write(recorder->buffer, origin->cpu_id, id, origin->time, record->bytes,
		     record->length);
}
