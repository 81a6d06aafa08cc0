// SPDX-License-Identifier: MIT
#include "analyze/model/calls.h"

#include "analyze/model/stack.h"

/* wisp 1.0.0 used the kernel's uretprobes, which nest at most this deep in a thread. */
#define URETPROBES_MAX 64

#define UNWINDINGS "sched_process_{exit,exec}"
#define CALL_EVENTS                                                                \
	"{python,php}:function__* function:{entry,return} lttng_ust_cyg_profile* " \
	"{u,k,uret,kret}probe:*"
#define SCRIPT_FIELDS \
	"func|function|funcname", "file|filename", "line|lineno", "class|classname", "resumed"

enum resumed {
	RESUMED_NO,
	RESUMED_YES,
	RESUMED_UNKNOWN,
};

struct source_line {
	const char *name;
	const char *file;
	u64 line;
};

struct probe_class {
	const struct traced_function *function;
	bool is_paired;
	bool has_limit;
};

struct skipped {
	const struct traced_function *function;
	u64 time;
};

static struct traced_function *function_at(struct call_tracker *calls, struct source_line place)
{
	struct traced_function *function = pool_map_get(&calls->analysis->pool, &calls->functions,
							place, struct traced_function);

	if (!function->name)
		*function =
			(struct traced_function){ place.name, place.file, place.line, place.file };
	return function;
}

static struct call *top_call(const struct call_stack *stack)
{
	return &stack->calls.items[stack->calls.count - 1];
}

static u64 *open_name(struct call_tracker *calls, const struct call_stack *stack, const char *name)
{
	const void *key[] = { stack, name };

	return pool_map_get(&calls->analysis->pool, &calls->open_names, key, u64);
}

static void pop(struct call_tracker *calls, struct call_stack *stack, u64 time)
{
	struct call *call = top_call(stack);

	if (calls->on_return)
		calls->on_return(calls->state, stack, call, time);
	--*call->depth;
	stack->uretprobes -= call->by_uretprobe;
	if (stack->indexed == stack->calls.count) {
		--*open_name(calls, stack, call->function->name);
		stack->indexed--;
	}
	if (--stack->calls.count)
		call[-1].in_callees += elapsed_in(&calls->analysis->scope, call->begin, time) -
				       (call->overdue ? call->in_callees : 0);
}

static __noinline void cut_short(struct call_tracker *calls, struct call_stack *stack)
{
	while (stack->calls.count) {
		top_call(stack)->cut_short = true;
		pop(calls, stack, stack->latest);
	}
	stack->too_deep = 0;
	stack->broken = stack->latest;
}

static struct call_stack *end_calls_at_hole(struct call_tracker *calls, struct call_stack *stack)
{
	if (stack && unlikely(!no_hole_for_thread(calls->holes, stack->thread, stack->latest)))
		cut_short(calls, stack);
	return stack;
}

const struct call_stack *calls_of(struct call_tracker *calls, const struct thread *thread)
{
	return end_calls_at_hole(calls, map_look(&calls->stacks, thread));
}

static struct call_stack *stack_for(struct call_tracker *calls, const struct hit *hit)
{
	struct call_stack *stack =
		pool_map_get(hit->pool, &calls->stacks, hit->thread, struct call_stack);

	if (unlikely(!stack->thread))
		pool_own(hit->pool, &stack->calls);
	stack->thread = hit->thread;
	return end_calls_at_hole(calls, stack);
}

/* The caller fills in @call's function, begin time and flags. */
static void push(struct call_tracker *calls, struct call_stack *stack, struct call call)
{
	const void *pair[] = { stack->thread, call.function };

	if (stack->calls.count == CALL_DEPTH_MAX) {
		stack->too_deep++;
		return;
	}
	call.script = stack->calls.count ? top_call(stack)->script : NULL;
	if (call.function->is_script)
		call.script = call.function;
	call.depth = pool_map_get(&calls->analysis->pool, &calls->depths, pair, u32);
	call.outermost = !(*call.depth)++;
	stack->uretprobes += call.by_uretprobe;
	*vector_add(&stack->calls) = call;
	if (calls->on_entry)
		calls->on_entry(calls->state, stack, top_call(stack));
}

static void enter(struct call_tracker *calls, const struct hit *hit,
		  const struct traced_function *function, bool resumed)
{
	struct call_stack *stack = stack_for(calls, hit);

	push(calls, stack, (struct call){ function, hit->time, .resumed = resumed });
	stack->latest = hit->time;
}

/* Nearly every return matches the top call, so the names are indexed only when one does not. */
static bool is_open(struct call_tracker *calls, struct call_stack *stack, const char *name)
{
	if (!stack->calls.count)
		return false;
	if (!name || top_call(stack)->function->name == name)
		return true;
	for (; stack->indexed < stack->calls.count; stack->indexed++)
		++*open_name(calls, stack, stack->calls.items[stack->indexed].function->name);
	return *open_name(calls, stack, name);
}

/* Custom pairs need not nest, so a call that seemed to be skipped may still return. */
static void end_overdue(struct call_tracker *calls, struct call_stack *stack, const char *name,
			u64 time)
{
	const void *key[] = { stack, name };
	struct skipped *skipped = map_look(&calls->skipped, key);
	size_t depth = stack->calls.count;

	if (!skipped)
		return;
	if (skipped->time > stack->broken && depth < CALL_DEPTH_MAX) {
		push(calls, stack,
		     (struct call){
			     skipped->function, skipped->time,
			     elapsed_in(&calls->analysis->scope, skipped->time, stack->latest),
			     .overdue = true });
		pop(calls, stack, time);
	}
	map_remove(&calls->skipped, skipped);
}

static const struct traced_function *pop_to(struct call_tracker *calls, struct call_stack *stack,
					    const char *name, u64 time)
{
	for (;;) {
		const struct traced_function *function = top_call(stack)->function;
		const void *key[] = { stack, function->name };

		pop(calls, stack, time);
		if (!name || function->name == name)
			return function;
		if (calls->is_custom_pair)
			*pool_map_get(&calls->analysis->pool, &calls->skipped, key,
				      struct skipped) = (struct skipped){ function, time };
	}
}

/* Ends the innermost call named @name, or any if NULL. Returns its function, or NULL. */
static const struct traced_function *leave(struct call_tracker *calls, const struct hit *hit,
					   const char *name)
{
	struct call_stack *stack = stack_for(calls, hit);
	const struct traced_function *function = NULL;

	if (stack->too_deep)
		stack->too_deep--;
	else if (is_open(calls, stack, name))
		function = pop_to(calls, stack, name, hit->time);
	else
		end_overdue(calls, stack, name, hit->time);
	stack->latest = hit->time;
	return function;
}

static enum resumed resumed_of(const struct hit *hit)
{
	return hit->fields[4] ? min(hit_integer(hit, 4), (u64)RESUMED_UNKNOWN) : RESUMED_UNKNOWN;
}

static struct source_line script_place(const struct hit *hit)
{
	struct source_line place = { hit_name(hit, 0), hit_name(hit, 1), hit_integer(hit, 2) };
	struct span class = hit_text(hit, 3);

	if (class.size)
		place.name = analysis_printf(hit->analysis, "%.*s::%s", (int)class.size,
					     class.bytes, place.name);
	return place;
}

/* If the event does not say, a generator is recognised by resuming at a line that yielded. */
static void on_python_entry(void *state, const struct hit *hit)
{
	struct call_tracker *calls = state;
	struct source_line place = script_place(hit);
	const struct traced_function **yielded = map_look(&calls->yields, place);
	enum resumed resumed = resumed_of(hit);

	if (resumed == RESUMED_NO)
		yielded = NULL;
	enter(calls, hit, yielded ? *yielded : function_at(calls, place),
	      yielded || resumed == RESUMED_YES);
}

static void on_python_return(void *state, const struct hit *hit)
{
	struct call_tracker *calls = state;
	struct source_line place = script_place(hit);
	const struct traced_function *function = leave(calls, hit, place.name);

	if (function && function->line != place.line && !map_look(&calls->functions, place))
		*pool_map_get(hit->pool, &calls->yields, place, const struct traced_function *) =
			function;
}

/* PHP gives the line of the first instruction, which depends on the arguments. */
static void on_php_entry(void *calls, const struct hit *hit)
{
	struct source_line place = script_place(hit);
	struct traced_function *function =
		function_at(calls, (struct source_line){ place.name, place.file });

	function->line = min(function->line ?: place.line, place.line);
	enter(calls, hit, function, resumed_of(hit) == RESUMED_YES);
}

static void on_php_return(void *calls, const struct hit *hit)
{
	leave(calls, hit, script_place(hit).name);
}

/* The function's name: from the first field, which may be an address, or from the event's. */
static const char *name_of(const struct hit *hit)
{
	const struct field *field = hit->fields[0];

	if (!field)
		return hit_short_name(hit, "probe:");
	if (field->form == FORM_TEXT)
		return hit_name(hit, 0);
	if (field->form == FORM_WORD && field->type->base == 16)
		return symbols_user_name(hit->analysis->symbols, hit->thread, hit_integer(hit, 0));
	return hit_value_name(hit, 0);
}

static void on_entry(void *calls, const struct hit *hit)
{
	enter(calls, hit, function_at(calls, (struct source_line){ name_of(hit) }), false);
}

/* A probe without a matching return probe marks an instant, not a call. */
static void on_probe(void *state, const struct hit *hit)
{
	struct call_tracker *calls = state;
	const char *name = hit->event->class->name;
	const struct schema *schema = hit->event->class->schema;
	struct probe_class *probe = *hit->class_data;
	struct call_stack *stack;

	if (!probe) {
		autofree char *partner = string_printf("%cret%s", *name, name + 1);

		probe = pool_alloc(hit->pool, sizeof(*probe));
		probe->function = function_at(calls, (struct source_line){ name_of(hit) });
		*hit->class_data = probe;
		probe->is_paired = hit->analysis->trace->options.follow_margin ||
				   trace_find_class(hit->analysis->trace, partner);
		probe->has_limit = *name == 'u' && schema_setting(schema, "producer_name") &&
				   !schema_setting(schema, "coverage");
	}
	if (!probe->is_paired)
		return;
	stack = stack_for(calls, hit);
	push(calls, stack,
	     (struct call){ probe->function, hit->time, .by_uretprobe = probe->has_limit });
	stack->latest = hit->time;
	/* The kernel will not report its return, so its time counts as its caller's. */
	if (stack->uretprobes > URETPROBES_MAX && !stack->too_deep) {
		top_call(stack)->cut_short = true;
		pop(calls, stack, hit->time);
	}
}

static void on_probe_return(void *calls, const struct hit *hit)
{
	leave(calls, hit, name_of(hit));
}

static void on_return(void *calls, const struct hit *hit)
{
	leave(calls, hit, hit->fields[0] ? name_of(hit) : NULL);
}

void calls_unwind(void *state, const struct hit *hit)
{
	struct call_tracker *calls = state;
	struct call_stack *stack = end_calls_at_hole(calls, map_look(&calls->stacks, hit->thread));

	while (stack && stack->calls.count)
		pop(calls, stack, hit->time);
	if (stack)
		stack->too_deep = 0;
}

void calls_catch_up(struct call_tracker *calls)
{
	map_for_each(struct call_stack, stack, &calls->stacks) {
		end_calls_at_hole(calls, stack);
		if (stack->thread->exiting)
			cut_short(calls, stack);
	}
}

void calls_listen(struct call_tracker *calls, struct analysis *analysis)
{
	calls->analysis = analysis;
	calls->holes = hole_index_new(analysis, CALL_EVENTS " " UNWINDINGS, NEED_PAIRS);
	analysis_listen(
		analysis, calls,
		HANDLE_ALL("python:function__entry", on_python_entry, SCRIPT_FIELDS),
		HANDLE_ALL("python:function__return", on_python_return, SCRIPT_FIELDS),
		HANDLE_ALL("php:function__entry", on_php_entry, SCRIPT_FIELDS),
		HANDLE_ALL("php:function__return", on_php_return, SCRIPT_FIELDS),
		HANDLE_ALL(NATIVE_ENTRIES, on_entry, "addr"),
		HANDLE_ALL("function:return lttng_ust_cyg_profile*:func_exit", on_return, "addr"),
		HANDLE_ALL("uprobe:* kprobe:*", on_probe),
		HANDLE_ALL("uretprobe:* kretprobe:*", on_probe_return),
		HANDLE_ALL(UNWINDINGS, calls_unwind));
}

void calls_listen_to_pair(struct call_tracker *calls, struct analysis *analysis, const char *entry,
			  const char *leaving, const char *name_field)
{
	calls->analysis = analysis;
	calls->is_custom_pair = true;
	calls->holes = hole_index_new(
		analysis, analysis_printf(analysis, "%s %s " UNWINDINGS, entry, leaving),
		NEED_PAIRS);
	analysis_listen(analysis, calls, HANDLE_ALL(entry, on_entry, name_field),
			HANDLE_ALL(leaving, on_return, name_field),
			HANDLE_ALL(UNWINDINGS, calls_unwind));
}
