// SPDX-License-Identifier: MIT
#include "consumerd/capture/recorder.h"

#include "common/base/error.h"
#include "common/proc/namespace.h"
#include "consumerd/capture/origin_count.h"
#include "consumerd/session/budget.h"
#include "core/operand.h"

#define OWNER_CONTEXTS                                                            \
	(WISP_CONTEXT_BIT(uid) | WISP_CONTEXT_BIT(gid) | WISP_CONTEXT_BIT(vuid) | \
	 WISP_CONTEXT_BIT(vgid))

const void *origin_context(const struct origin *origin, int number)
{
	switch (number) {
	case WISP_CONTEXT_pid:
	case WISP_CONTEXT_vpid:
		return &origin->context.pid;
	case WISP_CONTEXT_tid:
	case WISP_CONTEXT_vtid:
		return &origin->context.tid;
	case WISP_CONTEXT_uid:
	case WISP_CONTEXT_vuid:
		return &origin->uid;
	case WISP_CONTEXT_gid:
	case WISP_CONTEXT_vgid:
		return &origin->gid;
	case WISP_CONTEXT_cgroup:
		return &origin->cgroup;
	case WISP_CONTEXT_cpu_id:
		return &origin->context.cpu;
	case WISP_CONTEXT_procname:
		return origin->procname;
	default:
		return NULL;
	}
}

static bool add_context(struct recorder *recorder, struct ctf_schema *schema, int number)
{
	struct wisp_type type;

	/* Readers would take pid and tid for the kernel's own. */
	if ((number == WISP_CONTEXT_pid || number == WISP_CONTEXT_tid) &&
	    processes_namespaced(&(struct stat){}))
		number = number == WISP_CONTEXT_pid ? WISP_CONTEXT_vpid : WISP_CONTEXT_vtid;
	/* Beside the kernel's events, the daemon's namespace would be taken for the task's own. */
	if (number < 0 || (number == WISP_CONTEXT_pid_ns && !recorder->pid_namespace) ||
	    (number == WISP_CONTEXT_cgroup && !recorder->has_cgroups))
		return false;
	if (recorder->context_mask >> number & 1)
		return true;
	recorder->context_mask |= 1ULL << number;
	recorder->contexts[recorder->context_count++] = number;
	type = wisp_context(number)->type;
	if (type.shape == WISP_SHAPE_SEQUENCE)
		type.count = sizeof(u16); /* see add_frames() */
	ctf_add(schema, wisp_context(number)->name, type);
	return true;
}

static bool is_counter(const struct recorder *recorder, const struct context *context)
{
	return recorder->has_counters && context->per_cpu;
}

int recorder_open(struct recorder *recorder, struct channel *channel, const char *folder,
		  const char *const *implied)
{
	struct buffer_spec spec = { folder, "ust", budget_own_rings(channel),
				    ctf_schema_new("contexts"), .counts = channel->counting };
	u64 stacks = WISP_CONTEXT_BIT(callstack_user) |
		     (recorder->has_kernel_frames ? WISP_CONTEXT_BIT(callstack_kernel) : 0);
	struct stat namespace = {};
	int error;

	processes_namespaced(&namespace);
	recorder->pid_namespace = channel->domain == DOMAIN_USER ? namespace.st_ino : 0;
	while (*implied && !channel->counting)
		add_context(recorder, spec.contexts,
			    wisp_context_lookup(*implied++, WISP_FROM_RECORDER));
	vector_for_each(context, &channel->contexts)
		if (!is_counter(recorder, *context) &&
		    !add_context(recorder, spec.contexts,
				 context_from(*context, WISP_FROM_RECORDER)))
			session_note(channel->session, "events in %s/ go without context '%s'",
				     folder, (*context)->name);
	vector_for_each(context, &channel->contexts)
		if (is_counter(recorder, *context))
			ctf_add_scalar(spec.contexts, (*context)->name, sizeof(u64));
	recorder->channel_contexts = channel->contexts.count;
	recorder->watch =
		(struct target_watch){ recorder->context_mask & stacks, .low_latency = true };
	error = buffer_create(channel, &spec, &recorder->buffer);
	error = error ?: target_watch(&recorder->watch, channel, folder);
	if (error)
		recorder_close(recorder);
	return error;
}

void recorder_close(struct recorder *recorder)
{
	target_unwatch(&recorder->watch);
	buffer_destroy(recorder->buffer);
	*recorder = (struct recorder){};
}

int recorder_check(const struct recorder *recorder)
{
	const struct channel *channel = recorder->buffer->channel;

	if (channel->contexts.count == recorder->channel_contexts)
		return 0;
	return fail(-EBUSY, "channel '%s' has recorded already; add contexts before 'start'",
		    channel->name);
}

/* A target is followed with its descendants, which a tracker's list of ids would leave out. */
int recorder_filter(const struct channel *channel, const struct rule *rule,
		    struct wisp_filter **result)
{
	autofree struct wisp_filter *filter = NULL;
	int error = channel->session->target->pid ? filter_compile(rule->filter, NULL, 0, &filter) :
						    channel_filter(channel, rule, &filter);

	wisp_for_each_operand(operand, filter) {
		int number = wisp_context_lookup(operand.name, WISP_FROM_RECORDER);

		if (operand.context && !origin_context(&(struct origin){ .procname = "" }, number))
			return fail(-EINVAL,
				    "'%s' cannot be filtered by $ctx.%s; there are pid, tid, uid, "
				    "gid, cgroup, cpu_id and procname",
				    rule->pattern, operand.name);
	}
	*result = steal(filter);
	return error;
}

static void add_filter(struct recorder_filters *filters, const struct wisp_filter *program,
		       const struct ctf_schema *schema)
{
	autofree struct bound_filter *filter = NULL;

	filters->take_all |= !program;
	if (!program || !schema)
		return;
	filter = zalloc(sizeof(*filter) + program->operand_count * sizeof(*filter->operands));
	wisp_for_each_operand(wanted, program) {
		struct bound_operand *operand = &filter->operands[wanted.number];

		operand->index = wanted.index;
		operand->context =
			wanted.context ? wisp_context_lookup(wanted.name, WISP_FROM_RECORDER) : -1;
		if (operand->context >= 0)
			filters->context_mask |= 1ULL << operand->context;
		else if (!ctf_schema_locate(schema, wanted.name, &operand->position))
			return;
	}
	filter->program = copy_of(program, program->size);
	*vector_add(&filters->bound) = steal(filter);
}

int recorder_filters_add(struct recorder_filters *filters, const struct channel *channel,
			 const struct rule *rule, const struct wisp_filter *program,
			 const struct ctf_schema *schema)
{
	struct origin_count count = {};
	int error = rule->count && schema ? origin_count_bind(&count, channel, rule, schema) : 0;

	if (error)
		return error;
	filters->offered++;
	add_filter(rule->count ? &count.filter : filters, program, schema);
	filters->context_mask |= count.filter.context_mask;
	if (rule->count && schema)
		*vector_add(&filters->counts) = count;
	return 0;
}

void recorder_filters_free(struct recorder_filters *filters)
{
	vector_for_each(count, &filters->counts)
		recorder_filters_free(&count->filter);
	free(filters->counts.items);
	vector_for_each(filter, &filters->bound) {
		free((*filter)->program);
		free(*filter);
	}
	free(filters->bound.items);
	*filters = (struct recorder_filters){};
}

bool recorder_needs_owner(const struct recorder *recorder, const struct recorder_filters *filters)
{
	return (recorder->context_mask | filters->context_mask) & OWNER_CONTEXTS;
}

struct filtered_event {
	const struct bound_filter *filter;
	const struct origin *origin;
	struct cursor fields;
};

static enum wisp_kind load_operand(const void *source, u32 number, struct wisp_value *value)
{
	const struct filtered_event *event = source;
	const struct bound_operand *operand = &event->filter->operands[number];
	struct cursor bytes;

	if (operand->context >= 0) {
		struct wisp_type type = wisp_context(operand->context)->type;

		return wisp_field_value(origin_context(event->origin, operand->context),
					wisp_type_size(type), type, operand->index, value);
	}
	bytes = ctf_field_bytes(&operand->position, event->fields);
	return wisp_field_value(bytes.at, bytes.left, operand->position.field->type, operand->index,
				value);
}

static bool passes(const struct recorder_filters *filters, const struct origin *origin,
		   struct cursor fields)
{
	if (filters->take_all)
		return true;
	vector_for_each(filter, &filters->bound)
		if (wisp_filter_run((*filter)->program, load_operand,
				    &(struct filtered_event){ *filter, origin, fields }))
			return true;
	return false;
}

static void add_frames(struct text *record, const u64 *frames, u16 count)
{
	text_add(record, &count, sizeof(count));
	if (count)
		text_add(record, frames, count * sizeof(*frames));
}

static void add_kernel_stack(struct stacks *stacks, const struct origin *origin,
			     struct text *record)
{
	stacks_name_kernel(stacks, &origin->context, origin->kernel_frames, origin->kernel_depth);
	add_frames(record, origin->kernel_frames, origin->kernel_depth);
}

static void add_user_stack(struct stacks *stacks, const struct origin *origin, struct text *record)
{
	u64 frames[RECORDER_FRAMES_MAX];

	add_frames(record, frames,
		   stacks_unwind(stacks, &origin->context, &origin->stack, frames,
				 ARRAY_SIZE(frames)));
}

static void write_event(struct recorder *recorder, const struct origin *origin, u16 id,
			struct cursor fields)
{
	struct text *record = &origin->context.group->scratch;
	struct stacks *stacks = recorder->watch.stacks ? recorder->watch.target->stacks : NULL;

	record->length = 0;
	for (u32 i = 0; i < recorder->context_count; i++) {
		u32 number = recorder->contexts[i];

		if (number == WISP_CONTEXT_pid_ns)
			text_add(record, &recorder->pid_namespace, sizeof(recorder->pid_namespace));
		else if (number == WISP_CONTEXT_callstack_kernel)
			add_kernel_stack(stacks, origin, record);
		else if (number == WISP_CONTEXT_callstack_user)
			add_user_stack(stacks, origin, record);
		else
			text_add(record, origin_context(origin, number),
				 wisp_type_size(wisp_context(number)->type));
	}
	if (origin->counts.left)
		text_add(record, origin->counts.at, origin->counts.left);
	text_add(record, fields.at, fields.left);
	buffer_write(recorder->buffer, origin->context.cpu, id, origin->context.time, record->bytes,
		     record->length);
}

void recorder_take(struct recorder *recorder, const struct recorder_filters *filters,
		   const struct origin *origin, u16 id, struct cursor fields)
{
	if (passes(filters, origin, fields))
		write_event(recorder, origin, id, fields);
	/* An event that is both ends one pair before it starts the next. */
	for (int starts = 0; starts < 2; starts++)
		vector_for_each(count, &filters->counts)
			if ((count->tally.role == WISP_ROLE_START) == starts &&
			    passes(&count->filter, origin, fields))
				origin_count_hit(count, recorder->buffer, origin, id, fields);
}
