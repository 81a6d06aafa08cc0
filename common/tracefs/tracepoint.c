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

/* How LTTng's fields differ from the kernel's own. The first row that matches applies. */
static const struct adjustment {
	const char *event, *field; /* patterns */
	const char *name;
	bool subject; /* the event is about this thread */
	s64 add;
	u64 clear;
	const char *then; /* a field to follow this one, and what it holds */
	enum wisp_fact fact;
} adjustments[] = {
	{ "sched:sched_process_fork", "parent_pid", "parent_tid", true, .then = "parent_pid",
	  WISP_FACT_PID },
	{ "sched:sched_process_fork", "child_pid", "child_tid", true, .then = "child_pid",
	  WISP_FACT_THREAD_PID },
	{ "sched:*", "pid", "tid", true },
	{ "sched:*", "prev_pid", "prev_tid", true },
	{ "sched:*", "next_pid", "next_tid", true },
	{ "sched:*", "old_pid", "old_tid" },
	{ "sched:*", "*prio", .add = -RT_PRIORITIES },
	{ "sched:*", "prev_state", .clear = PREEMPTED },
	{ "signal:signal_generate", "pid", .subject = true },
};

/* Fields that wisp appends to the kernel's. */
static const struct addition {
	const char *event, *name;
	enum wisp_fact fact;
	u16 scalar;
	const char *thread; /* the field that says whom the fact is about */
} additions[] = {
	{ "sched:sched_waking", "interrupt", WISP_FACT_INTERRUPT, 1 },
	{ "sched:sched_wakeup", "interrupt", WISP_FACT_INTERRUPT, 1 },
	{ "sched:sched_process_exec", "vtid", WISP_FACT_THREAD_VTID, WISP_S32, "tid" },
	{ "sched:sched_process_exec", "vpid", WISP_FACT_THREAD_VPID, WISP_S32, "tid" },
	{ "sched:sched_process_exec", "pid_ns", WISP_FACT_THREAD_PID_NS, 4, "tid" },
	{ "sched:sched_process_exit", "vtid", WISP_FACT_THREAD_VTID, WISP_S32, "tid" },
	{ "sched:sched_process_exit", "vpid", WISP_FACT_THREAD_VPID, WISP_S32, "tid" },
	{ "sched:sched_process_exit", "pid_ns", WISP_FACT_THREAD_PID_NS, 4, "tid" },
	{ "sched:sched_process_fork", "child_vtid", WISP_FACT_THREAD_VTID, WISP_S32, "child_tid" },
	{ "sched:sched_process_fork", "child_vpid", WISP_FACT_THREAD_VPID, WISP_S32, "child_tid" },
	{ "sched:sched_process_fork", "child_pid_ns", WISP_FACT_THREAD_PID_NS, 4, "child_tid" },
};

/* These concern the machine. Most fire in interrupts or kernel threads, whatever task is there. */
static const char *const ownerless[] = { "block:*",
					 "cgroup:cgroup_attach_task",
					 "cgroup:cgroup_mkdir",
					 "irq:*",
					 "irq_vectors:*",
					 "napi:*",
					 "nmi:*",
					 "power:*",
					 "sock:inet_sock_*",
					 "tcp:*",
					 "timer:*_expire_*" };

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
	return wisp_is_word_size(source->elementsize) ? source->elementsize : 1;
}

static u16 sign_of(const struct tep_format_field *source)
{
	return source->flags & TEP_FIELD_IS_SIGNED ? WISP_SCALAR_SIGNED : 0;
}

static void add_dynamic(kernel_fields *fields, const struct tep_format_field *source)
{
	bool bitmask = strstr(source->type, "cpumask") || strstr(source->type, "unsigned long[");
	u32 size = bitmask ? sizeof(long) : element_size(source);
	u16 scalar = size | (bitmask ? WISP_SCALAR_HEX : sign_of(source));
	bool text = holds_text(source);
	struct kernel_field *field = kernel_field_add(
		fields, source->name, text ? WISP_STRING : KERNEL_SEQUENCE_OF(scalar));
	struct wisp_step *step =
		kernel_step_add(field, text ? WISP_STEP_STRING : WISP_STEP_SEQUENCE, source->offset,
				text ? 0 : size);

	if (source->flags & TEP_FIELD_IS_RELATIVE)
		step->add = source->offset + source->size;
}

/* A structure is an array of bytes. */
static void add_array(kernel_fields *fields, const struct tep_format_field *source)
{
	u32 element = element_size(source), size = source->size;
	struct wisp_type type = WISP_ARRAY_OF(holds_text(source) ? WISP_CHAR : 1, size);
	struct kernel_field *field;

	if (!holds_text(source) && source->flags & TEP_FIELD_IS_ARRAY && size % element == 0)
		type = WISP_ARRAY_OF(element | sign_of(source), size / element);
	field = kernel_field_add(fields, source->name, type);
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
	bool hex = code || source->flags & TEP_FIELD_IS_POINTER;
	struct kernel_field *field =
		kernel_integer_add(fields, source->name, source->offset,
				   source->size | (hex ? WISP_SCALAR_HEX : sign_of(source)));

	if (code)
		kernel_step_add(field, WISP_STEP_NOTE, source->offset, 0);
}

/* A fact about a thread takes that thread's id from offset @thread. */
static void add_fact(kernel_fields *fields, const char *name, enum wisp_fact fact, u16 scalar,
		     u32 thread)
{
	struct kernel_field *field = kernel_field_add(fields, name, WISP_SCALAR_OF(scalar));

	if (fact >= WISP_FACT_THREAD_PID)
		kernel_step_add(field, WISP_STEP_THREAD, thread, 0);
	kernel_step_add(field, WISP_STEP_FACT, fact, wisp_item_size(field->type));
}

static void adjust(struct kernel_event *event, const struct adjustment *adjustment)
{
	struct kernel_field *field = &event->fields.items[event->fields.count - 1];

	if (adjustment->name)
		strcpy(field->name, adjustment->name);
	field->steps[0].add = adjustment->add;
	field->steps[0].mask = ~adjustment->clear;
	if (adjustment->subject)
		event->subjects[!!event->subjects[0]] = field->steps[0].from;
	if (adjustment->then)
		add_fact(&event->fields, adjustment->then, adjustment->fact, WISP_S32,
			 field->steps[0].from);
}

static void add_field(struct kernel_event *event, const struct tep_format_field *source,
		      bool prints_code)
{
	if (source->flags & TEP_FIELD_IS_DYNAMIC) {
		add_dynamic(&event->fields, source);
		return;
	}
	if (source->flags & TEP_FIELD_IS_ARRAY || !wisp_is_word_size(source->size)) {
		add_array(&event->fields, source);
		return;
	}
	add_integer(&event->fields, source, prints_code);
	for (size_t i = 0; i < ARRAY_SIZE(adjustments); i++) {
		if (wisp_glob(adjustments[i].event, event->place.name) &&
		    wisp_glob(adjustments[i].field, source->name)) {
			adjust(event, &adjustments[i]);
			return;
		}
	}
}

/* Fields are found by name, so a kernel that comes to have one of that name keeps its own. */
static void append(kernel_fields *fields, const struct addition *addition)
{
	const struct kernel_field *thread = kernel_field_find(fields, addition->thread ?: "");

	if (!kernel_field_find(fields, addition->name) && (thread || !addition->thread))
		add_fact(fields, addition->name, addition->fact, addition->scalar,
			 thread ? thread->steps[0].from : 0);
}

int tracepoint_describe(int tracefs, const char *name, struct kernel_event *event)
{
	autoformat struct tracefs_format format = {};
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
			append(&event->fields, &additions[i]);
	return 0;
}
