// SPDX-License-Identifier: MIT
#include "analyze/model/calls.h"

#include "analyze/model/stack.h"
#include "analyze/write/value.h"

#define SCRIPT_FIELDS                                                                       \
	{                                                                                   \
		"func|function|funcname", "file|filename", "line|lineno", "class|classname" \
	}

struct place {
	const char *name;
	const char *file;
	u64 line;
};

const struct call_stack *calls_of(const struct calls *calls, const struct thread *thread)
{
	return map_look(&calls->stacks, thread);
}

static struct function *function_at(struct calls *calls, struct place place)
{
	struct function *function = map_get(&calls->functions, place, struct function);

	if (!function->name)
		*function = (struct function){ place.name, place.file, place.line, place.file };
	return function;
}

static void enter(struct calls *calls, const struct hit *hit, const struct function *function,
		  bool resumed)
{
	struct call_stack *stack = map_get(&calls->stacks, hit->thread, struct call_stack);
	const void *pair[] = { hit->thread, function };
	struct call *call;

	stack->thread = hit->thread;
	if (stack->calls.count == CALL_DEPTH_MAX) {
		stack->too_deep++;
		return;
	}
	call = vector_add(&stack->calls);
	*call = (struct call){ function, hit->time, 0, map_get(&calls->depths, pair, u32),
			       .resumed = resumed };
	call->outermost = !(*call->depth)++;
	if (calls->on_entry)
		calls->on_entry(calls->state, stack, call);
}

static void pop(struct calls *calls, struct call_stack *stack, const struct hit *hit)
{
	struct call *call = &stack->calls.items[stack->calls.count - 1];

	if (calls->on_return)
		calls->on_return(calls->state, stack, call, hit->time);
	--*call->depth;
	if (--stack->calls.count)
		call[-1].in_callees += elapsed_in(&hit->analysis->scope, call->begin, hit->time);
}

/* Ends the innermost call of that name, or of any if it is NULL. Gives its function, or NULL. */
static const struct function *leave(struct calls *calls, const struct hit *hit, const char *name)
{
	struct call_stack *stack = map_look(&calls->stacks, hit->thread);
	size_t depth = stack ? stack->calls.count : 0;
	const struct function *function;

	if (stack && stack->too_deep) {
		stack->too_deep--;
		return NULL;
	}
	while (depth && name && stack->calls.items[depth - 1].function->name != name)
		depth--;
	if (!depth)
		return NULL;
	function = stack->calls.items[depth - 1].function;
	while (stack->calls.count >= depth)
		pop(calls, stack, hit);
	return function;
}

static struct place script_place(const struct hit *hit)
{
	struct place place = { hit_name(hit, 0), hit_name(hit, 1), hit_integer(hit, 2) };
	struct span class = hit_text(hit, 3);

	if (class.size) {
		autofree char *method =
			string_printf("%.*s::%s", (int)class.size, class.bytes, place.name);

		place.name = analysis_name(hit->analysis, span_of(method));
	}
	return place;
}

/* A call starts on the line of its `def`; a generator goes on at the line where it yielded. */
static void take_python_entry(void *state, const struct hit *hit)
{
	struct calls *calls = state;
	struct place place = script_place(hit);
	const struct function **yielded = map_look(&calls->yields, place);

	enter(calls, hit, yielded ? *yielded : function_at(calls, place), yielded);
}

static void take_python_return(void *state, const struct hit *hit)
{
	struct calls *calls = state;
	struct place place = script_place(hit);
	const struct function *function = leave(calls, hit, place.name);

	if (function && function->line != place.line && !map_look(&calls->functions, place))
		*map_get(&calls->yields, place, const struct function *) = function;
}

/* PHP gives the line of the first instruction, which depends on the arguments. */
static void take_php_entry(void *calls, const struct hit *hit)
{
	struct place place = script_place(hit);
	struct function *function = function_at(calls, (struct place){ place.name, place.file });

	function->line = min(function->line ?: place.line, place.line);
	enter(calls, hit, function, false);
}

static void take_php_return(void *calls, const struct hit *hit)
{
	leave(calls, hit, script_place(hit).name);
}

/* By the handler's first field, which may be an address; else by the event. */
static const char *name_of(const struct hit *hit)
{
	const struct field *field = hit->fields[0];
	autotext struct text value = {};

	if (!field)
		return hit_short_name(hit, "probe:");
	if (field->form == FORM_TEXT)
		return hit_name(hit, 0);
	if (field->form == FORM_WORD && field->type->base == 16)
		return address_name(hit->analysis, hit->thread, hit_integer(hit, 0));
	value_write_bare(&value, hit->event, field);
	return analysis_name(hit->analysis, span_of(text_string(&value)));
}

static void take_entry(void *calls, const struct hit *hit)
{
	enter(calls, hit, function_at(calls, (struct place){ name_of(hit) }), false);
}

/* A probe with no return probe beside it marks a moment, not a call. */
static void take_probe(void *state, const struct hit *hit)
{
	struct calls *calls = state;
	const char *name = hit->event->class->name;
	bool *paired = map_look(&calls->paired, hit->event->class);

	if (!paired) {
		autofree char *partner = string_printf("%cret%s", *name, name + 1);

		paired = map_get(&calls->paired, hit->event->class, bool);
		*paired = hit->analysis->trace->options.follow_margin ||
			  trace_find_class(hit->analysis->trace, partner);
	}
	if (*paired)
		take_entry(calls, hit);
}

static void take_probe_return(void *calls, const struct hit *hit)
{
	leave(calls, hit, name_of(hit));
}

static void take_return(void *calls, const struct hit *hit)
{
	leave(calls, hit, hit->fields[0] ? name_of(hit) : NULL);
}

void calls_unwind(void *state, const struct hit *hit)
{
	struct calls *calls = state;
	struct call_stack *stack = map_look(&calls->stacks, hit->thread);

	while (stack && stack->calls.count)
		pop(calls, stack, hit);
}

void calls_listen(struct calls *calls, struct analysis *analysis)
{
	static const struct handler handlers[] = {
		{ "python:function__entry", take_python_entry, SCRIPT_FIELDS, true },
		{ "python:function__return", take_python_return, SCRIPT_FIELDS, true },
		{ "php:function__entry", take_php_entry, SCRIPT_FIELDS, true },
		{ "php:function__return", take_php_return, SCRIPT_FIELDS, true },
		{ NATIVE_ENTRIES, take_entry, { "addr" }, true },
		{ "function:return lttng_ust_cyg_profile*:func_exit",
		  take_return,
		  { "addr" },
		  true },
		{ "uprobe:* kprobe:*", take_probe, {}, true },
		{ "uretprobe:* kretprobe:*", take_probe_return, {}, true },
		{ "sched_process_exit sched_process_exec", calls_unwind, {}, true },
		{},
	};

	analysis_listen(analysis, handlers, calls);
}

void calls_listen_to_pair(struct calls *calls, struct analysis *analysis, const char *entry,
			  const char *leaving, const char *name_field)
{
	calls->pair[0] = (struct handler){ entry, take_entry, { name_field }, true };
	calls->pair[1] = (struct handler){ leaving, take_return, { name_field }, true };
	analysis_listen(analysis, calls->pair, calls);
}

void calls_free(struct calls *calls)
{
	map_for_each(struct call_stack, stack, &calls->stacks)
		free(stack->calls.items);
	map_free(&calls->stacks);
	map_free(&calls->functions);
	map_free(&calls->depths);
	map_free(&calls->yields);
	map_free(&calls->paired);
}
