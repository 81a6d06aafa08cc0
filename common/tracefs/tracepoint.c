// SPDX-License-Identifier: MIT
#include "common/base/error.h"
#include "common/tracefs/tracefs.h"
#include "common/tracefs/tracepoint.h"
#include "core/glob.h"

#define MOVES_MAX 4 /* words in an array that is still moved, not copied */
#define RT_PRIORITIES 100
#define PREEMPTED 0x100 /* in prev_state; the bits below it are the task's state */

/* The first row whose `from` starts SYSTEM:EVENT replaces it. Other events lose their SYSTEM. */
static const struct {
	const char *from, *to;
} names[] = {
	{ "compaction:mm_", "" },
	{ "exceptions:", "x86_exceptions_" },
	{ "irq:irq_", "irq_" },
	{ "irq:", "irq_" },
	{ "irq_vectors:", "x86_irq_vectors_" },
	{ "kmem:kmem_", "kmem_" },
	{ "kmem:", "kmem_" },
	{ "net:netif_", "net_if_" },
	{ "net:napi_", "net_napi_" },
	{ "power:power_", "power_" },
	{ "power:", "power_" },
	{ "printk:", "printk_" },
	{ "skb:consume_skb", "skb_consume" },
	{ "skb:kfree_skb", "skb_kfree" },
	{ "timer:timer_", "timer_" },
	{ "timer:", "timer_" },
	{ "writeback:writeback_", "writeback_" },
	{ "writeback:", "writeback_" },
};

/* Every way in which a field departs from the kernel's record. The first row that fits counts. */
static const struct departure {
	const char *event, *field; /* patterns */
	const char *name;
	bool subject; /* the event is about this thread */
	s64 add;
	u64 clear;
	const char *then; /* a field to follow this one, and what it holds */
	enum wisp_fact fact;
} departures[] = {
	{ "sched:sched_process_fork", "parent_pid", "parent_tid", true, .then = "parent_pid",
	  WISP_FACT_PID },
	{ "sched:sched_process_fork", "child_pid", "child_tid", true, .then = "child_pid",
	  WISP_FACT_CHILD_PID },
	{ "sched:*", "pid", "tid", true },
	{ "sched:*", "prev_pid", "prev_tid", true },
	{ "sched:*", "next_pid", "next_tid", true },
	{ "sched:*", "old_pid", "old_tid" },
	{ "sched:*", "*prio", .add = -RT_PRIORITIES },
	{ "sched:*", "prev_state", .clear = PREEMPTED },
	{ "signal:signal_generate", "pid", .subject = true },
};

/* Fields that follow the kernel's own. */
static const struct addition {
	const char *event, *name;
	enum wisp_fact fact;
	u8 size;
	bool is_signed;
	const char *thread; /* the field that says whom the fact is about */
} additions[] = {
	{ "sched:sched_waking", "interrupt", WISP_FACT_INTERRUPT, 1 },
	{ "sched:sched_wakeup", "interrupt", WISP_FACT_INTERRUPT, 1 },
	{ "sched:sched_process_exec", "vtid", WISP_FACT_THREAD_VTID, 4, true, "tid" },
	{ "sched:sched_process_exec", "vpid", WISP_FACT_THREAD_VPID, 4, true, "tid" },
	{ "sched:sched_process_exec", "pid_ns", WISP_FACT_THREAD_PID_NS, 4, false, "tid" },
	{ "sched:sched_process_exit", "vtid", WISP_FACT_THREAD_VTID, 4, true, "tid" },
	{ "sched:sched_process_exit", "vpid", WISP_FACT_THREAD_VPID, 4, true, "tid" },
	{ "sched:sched_process_exit", "pid_ns", WISP_FACT_THREAD_PID_NS, 4, false, "tid" },
	{ "sched:sched_process_fork", "child_vtid", WISP_FACT_THREAD_VTID, 4, true, "child_tid" },
	{ "sched:sched_process_fork", "child_vpid", WISP_FACT_THREAD_VPID, 4, true, "child_tid" },
	{ "sched:sched_process_fork", "child_pid_ns", WISP_FACT_THREAD_PID_NS, 4, false,
	  "child_tid" },
};

/* Their work is done in interrupts or by kernel threads, whoever asked for it. */
static const char *const ownerless[] = { "block:*",	     "irq:*", "irq_vectors:*",
					 "napi:*",	     "nmi:*", "power:*",
					 "sock:inet_sock_*", "tcp:*", "timer:*_expire_*" };

static const char *const code_fields[] = { "*func*",   "call_site", "caller*",	"ip", "*_ip",
					   "location", "handler",   "callback", "cb" };

/* Types of arrays, as patterns, and the size of an element. */
static const struct {
	const char *type;
	u8 size;
} elements[] = {
	{ "char[*", 1 }, { "*u8[*", 1 },  { "*s8[*", 1 },  { "short[*", 2 },
	{ "*u16[*", 2 }, { "*s16[*", 2 }, { "int[*", 4 },  { "*u32[*", 4 },
	{ "*s32[*", 4 }, { "long[*", 8 }, { "*u64[*", 8 }, { "*s64[*", 8 },
};

static bool any_matches(const char *const *patterns, size_t count, const char *name)
{
	while (count--)
		if (wisp_glob(patterns[count], name))
			return true;
	return false;
}

char *tracepoint_recorded_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *rest = string_after(name, names[i].from);

		if (rest)
			return string_printf("%s%s", names[i].to, rest);
	}
	return string_copy(strchr(name, ':') + 1);
}

static bool is_word(u32 size)
{
	return size && size <= sizeof(u64) && !(size & (size - 1));
}

static bool holds_text(const struct tep_format_field *source)
{
	return strstr(source->type, "char") && !strstr(source->type, "unsigned") &&
	       !strchr(source->type, '*');
}

/* The parser knows few types by name, and takes the last number of `[14 + 2]` for the length. */
static u32 element_size(const struct tep_format_field *source)
{
	const char *space = memrchr(source->type, ' ', strcspn(source->type, "["));

	for (size_t i = 0; i < ARRAY_SIZE(elements); i++)
		if (wisp_glob(elements[i].type, space ? space + 1 : source->type))
			return elements[i].size;
	return is_word(source->elementsize) ? source->elementsize : 1;
}

static void add_dynamic(kernel_fields *fields, const struct tep_format_field *source)
{
	bool bitmask = strstr(source->type, "cpumask") || strstr(source->type, "unsigned long[");
	u32 size = bitmask ? sizeof(long) : element_size(source);
	bool text = holds_text(source);
	struct kernel_field *field = kernel_field_add(fields, source->name,
						      text ? KERNEL_STRING : KERNEL_SEQUENCE, size);
	struct wisp_step *step =
		kernel_step_add(field, text ? WISP_STEP_STRING : WISP_STEP_SEQUENCE, source->offset,
				text ? 0 : size);

	field->hex = bitmask;
	field->is_signed = source->flags & TEP_FIELD_IS_SIGNED && !bitmask;
	if (source->flags & TEP_FIELD_IS_RELATIVE)
		step->add = source->offset + source->size;
}

/* A structure is an array of bytes. */
static void add_array(kernel_fields *fields, const struct tep_format_field *source)
{
	u32 element = element_size(source);
	bool typed = source->flags & TEP_FIELD_IS_ARRAY && source->size % element == 0;
	struct kernel_field *field = kernel_field_add(
		fields, source->name, holds_text(source) ? KERNEL_TEXT : KERNEL_ARRAY,
		typed ? element : 1);
	u32 size = source->size;

	field->count = size / field->size;
	field->is_signed = typed && source->flags & TEP_FIELD_IS_SIGNED;
	if (size > MOVES_MAX * sizeof(u64)) {
		kernel_step_add(field, WISP_STEP_COPY, source->offset, size);
		return;
	}
	for (u32 done = 0; done < size; done += sizeof(u64))
		kernel_step_add(field, WISP_STEP_MOVE, source->offset + done,
				min(size - done, sizeof(u64)));
}

static void add_integer(kernel_fields *fields, const struct tep_format_field *source,
			bool prints_code)
{
	bool code = prints_code && source->size == sizeof(u64) &&
		    any_matches(code_fields, ARRAY_SIZE(code_fields), source->name);
	struct kernel_field *field =
		kernel_integer_add(fields, source->name, source->offset, source->size,
				   source->flags & TEP_FIELD_IS_SIGNED);

	field->hex = code || source->flags & TEP_FIELD_IS_POINTER;
	field->is_signed &= !field->hex;
	if (code)
		kernel_step_add(field, WISP_STEP_NOTE, source->offset, 0);
}

static void depart(struct kernel_event *event, const struct departure *departure)
{
	struct kernel_field *field = &event->fields.items[event->fields.count - 1];

	if (departure->name)
		strcpy(field->name, departure->name);
	field->steps[0].add = departure->add;
	field->steps[0].mask = ~departure->clear;
	if (departure->subject)
		event->subjects[!!event->subjects[0]] = field->steps[0].from;
	if (departure->then) {
		field = kernel_field_add(&event->fields, departure->then, KERNEL_INTEGER,
					 sizeof(s32));
		field->is_signed = true;
		kernel_step_add(field, WISP_STEP_FACT, departure->fact, sizeof(s32));
	}
}

static void add_field(struct kernel_event *event, const struct tep_format_field *source,
		      bool prints_code)
{
	if (source->flags & TEP_FIELD_IS_DYNAMIC) {
		add_dynamic(&event->fields, source);
		return;
	}
	if (source->flags & TEP_FIELD_IS_ARRAY || !is_word(source->size)) {
		add_array(&event->fields, source);
		return;
	}
	add_integer(&event->fields, source, prints_code);
	for (size_t i = 0; i < ARRAY_SIZE(departures); i++) {
		if (wisp_glob(departures[i].event, event->place.name) &&
		    wisp_glob(departures[i].field, source->name)) {
			depart(event, &departures[i]);
			return;
		}
	}
}

/* Fields are found by name, so a kernel that comes to have one of that name keeps its own. */
static void add_fact(kernel_fields *fields, const struct addition *addition)
{
	const struct kernel_field *thread = kernel_field_find(fields, addition->thread ?: "");
	u32 from = thread ? thread->steps[0].from : 0;
	struct kernel_field *field;

	if (kernel_field_find(fields, addition->name) || (addition->thread && !from))
		return;
	field = kernel_field_add(fields, addition->name, KERNEL_INTEGER, addition->size);
	field->is_signed = addition->is_signed;
	if (addition->thread)
		kernel_step_add(field, WISP_STEP_THREAD, from, 0);
	kernel_step_add(field, WISP_STEP_FACT, addition->fact, addition->size);
}

int tracepoint_describe(int tracefs, const char *name, struct kernel_event *event)
{
	autoformat struct format format = {};
	int error = format_read(tracefs, name, &format);

	*event = (struct kernel_event){
		.name = tracepoint_recorded_name(name),
		.place.kind = WISP_SITE_TRACEPOINT,
		.ownerless = any_matches(ownerless, ARRAY_SIZE(ownerless), name),
	};
	if (error)
		return error;
	event->place.number = format.event->id;
	snprintf(event->place.name, sizeof(event->place.name), "%s", name);
	for (const struct tep_format_field *source = format.event->format.fields; source;
	     source = source->next)
		if (source->size)
			add_field(event, source, format.prints_code);
	for (size_t i = 0; i < ARRAY_SIZE(additions); i++)
		if (string_is(additions[i].event, name))
			add_fact(&event->fields, &additions[i]);
	return 0;
}
