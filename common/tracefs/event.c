// SPDX-License-Identifier: MIT
#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/model/perf_counter.h"
#include "common/tracefs/event.h"

void kernel_event_free(struct kernel_event *event)
{
	free(event->name);
	free(event->fields.items);
	free(event->more_numbers.items);
	*event = (struct kernel_event){};
}

struct kernel_field *kernel_field_add(kernel_fields *fields, const char *name,
				      enum kernel_shape shape, u32 size)
{
	struct kernel_field *field = vector_add(fields);

	snprintf(field->name, sizeof(field->name), "%s", name);
	field->shape = shape;
	field->size = size;
	return field;
}

struct wisp_step *kernel_step_add(struct kernel_field *field, enum wisp_step_kind kind, u32 from,
				  u32 size)
{
	struct wisp_step *step = &field->steps[field->step_count++];

	*step = (struct wisp_step){ .kind = kind, .from = from, .size = size, .mask = ~0ULL };
	return step;
}

struct kernel_field *kernel_integer_add(kernel_fields *fields, const char *name, u32 from, u32 size,
					bool is_signed)
{
	struct kernel_field *field = kernel_field_add(fields, name, KERNEL_INTEGER, size);

	field->is_signed = is_signed;
	kernel_step_add(field, WISP_STEP_MOVE, from, size);
	return field;
}

const struct kernel_field *kernel_field_find(const kernel_fields *fields, const char *name)
{
	vector_for_each(field, fields)
		if (string_is(field->name, name))
			return field;
	return NULL;
}

char *kernel_field_type(const struct kernel_field *field)
{
	char letter = field->hex ? 'x' : field->is_signed ? 's' : 'u';

	switch (field->shape) {
	case KERNEL_INTEGER:
		return string_printf("%c%u", letter, 8 * field->size);
	case KERNEL_ARRAY:
		return string_printf("%c%u[%u]", letter, 8 * field->size, field->count);
	case KERNEL_SEQUENCE:
		return string_printf("%c%u[]", letter, 8 * field->size);
	case KERNEL_TEXT:
		return string_printf("char[%u]", field->count);
	default:
		return string_copy(field->shape == KERNEL_STRING ? "string" : "string[]");
	}
}

#define SIGNED(name, fact, size)                                   \
	{                                                          \
		name, WISP_STEP_FACT, WISP_FACT_##fact, size, true \
	}
#define UNSIGNED(name, fact, size)                           \
	{                                                    \
		name, WISP_STEP_FACT, WISP_FACT_##fact, size \
	}

static const struct context {
	const char *name;
	enum wisp_step_kind kind;
	u32 from;
	u32 size;
	bool is_signed;
} contexts[] = {
	SIGNED("pid", PID, 4),
	SIGNED("tid", TID, 4),
	SIGNED("ppid", PPID, 4),
	SIGNED("vpid", VPID, 4),
	SIGNED("vtid", VTID, 4),
	SIGNED("vppid", VPPID, 4),
	{ "procname", WISP_STEP_PROCNAME },
	UNSIGNED("uid", UID, 4),
	UNSIGNED("euid", EUID, 4),
	UNSIGNED("suid", SUID, 4),
	UNSIGNED("gid", GID, 4),
	UNSIGNED("egid", EGID, 4),
	UNSIGNED("sgid", SGID, 4),
	UNSIGNED("vuid", VUID, 4),
	UNSIGNED("veuid", VEUID, 4),
	UNSIGNED("vsuid", VSUID, 4),
	UNSIGNED("vgid", VGID, 4),
	UNSIGNED("vegid", VEGID, 4),
	UNSIGNED("vsgid", VSGID, 4),
	SIGNED("prio", PRIO, 4),
	SIGNED("nice", NICE, 4),
	UNSIGNED("cgroup", CGROUP, 8),
	UNSIGNED("cgroup_ns", CGROUP_NS, 4),
	UNSIGNED("ipc_ns", IPC_NS, 4),
	UNSIGNED("mnt_ns", MNT_NS, 4),
	UNSIGNED("net_ns", NET_NS, 4),
	UNSIGNED("pid_ns", PID_NS, 4),
	UNSIGNED("time_ns", TIME_NS, 4),
	UNSIGNED("user_ns", USER_NS, 4),
	UNSIGNED("uts_ns", UTS_NS, 4),
	SIGNED("cpu_id", CPU, 4),
	UNSIGNED("interrupt", INTERRUPT, 1),
	UNSIGNED("interruptible", INTERRUPTIBLE, 1),
	UNSIGNED("preemptible", PREEMPTIBLE, 1),
	UNSIGNED("need_reschedule", NEED_RESCHEDULE, 1),
	UNSIGNED("migratable", MIGRATABLE, 1),
	{ "callstack_kernel", WISP_STEP_STACK, 0 },
	{ "callstack_user", WISP_STEP_STACK, 1 },
};

const char *kernel_context_name(size_t number)
{
	return number < ARRAY_SIZE(contexts) ? contexts[number].name : NULL;
}

static void add_context(kernel_fields *fields, const struct context *context)
{
	struct kernel_field *field =
		kernel_field_add(fields, context->name, KERNEL_INTEGER, context->size);

	field->is_signed = context->is_signed;
	kernel_step_add(field, context->kind, context->from, context->size);
	if (context->kind == WISP_STEP_PROCNAME) {
		field->shape = KERNEL_TEXT;
		field->count = WISP_COMM_SIZE;
	} else if (context->kind == WISP_STEP_STACK) {
		field->shape = KERNEL_SEQUENCE;
		field->size = sizeof(u64);
		field->hex = true;
	}
}

static int add_counter(kernel_fields *fields, const char *name)
{
	int number = perf_counter_find(string_after(name, PERF_CPU_PREFIX));

	if (number >= 0)
		add_context(fields, &(struct context){ name, WISP_STEP_FACT,
						       WISP_FACT_COUNTER + number, sizeof(u64) });
	return min(number, 0);
}

int kernel_context_add(kernel_fields *fields, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	if (string_after(name, PERF_CPU_PREFIX))
		return add_counter(fields, name);
	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++) {
		if (string_is(contexts[i].name, name)) {
			add_context(fields, &contexts[i]);
			return 0;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++)
		suggest(&suggestion, contexts[i].name);
	return fail(
		-ENOENT,
		"'%s' is not a context of kernel events%s; 'wisp add-context -k --list' shows them",
		name, suggestion.hint);
}
