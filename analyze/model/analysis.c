// SPDX-License-Identifier: MIT
/* Binds handlers to each event class at its first event, and dispatches events to them. */
#include "analyze/model/analysis.h"

#include "analyze/model/stack.h"
#include "analyze/write/value.h"

struct listener {
	struct handler handler;
	void *state;
};

struct bound_handler {
	void (*callback)(void *state, const struct hit *hit);
	void *state;
	bool always;
	void *class_data;
	const struct field *fields[HANDLER_FIELDS_MAX];
};

struct class_handlers {
	struct identity identity;
	bool is_trailer; /* the daemon writes such events after the recording has ended */
	VECTOR(struct bound_handler) bindings;
};

struct analysis *analysis_new(struct trace *trace, const struct scope *scope)
{
	struct analysis *analysis = zalloc(sizeof(*analysis));

	analysis->trace = trace;
	analysis->scope = *scope;
	analysis->scope.end = scope->end ?: ~0ULL;
	analysis->hole_queue.next = ~0ULL;
	trace->options.keeps_holes = true;
	pool_own_map(&analysis->pool, &analysis->names, NULL);
	pool_own(&analysis->pool, &analysis->scratch);
	pool_own(&analysis->pool, &analysis->hole_queue.pending);
	threads_listen(analysis);
	cgroups_listen(analysis);
	schedule_listen(analysis);
	analysis->symbols = symbols_new(analysis);
	analysis->stacks = stacks_new(analysis);
	hole_queue_update(analysis);
	return analysis;
}

void analysis_free(struct analysis **analysis)
{
	if (*analysis)
		pool_free(&(*analysis)->pool);
	free(steal(*analysis));
}

const char *analysis_name(struct analysis *analysis, struct span text)
{
	return map_intern(&analysis->names, text);
}

const char *analysis_printf(struct analysis *analysis, const char *format, ...)
{
	autotext struct text text = {};
	va_list arguments;

	va_start(arguments, format);
	text_vprintf(&text, format, arguments);
	va_end(arguments);
	return analysis_name(analysis, span_of(text_string(&text)));
}

void analysis_add_handlers(struct analysis *analysis, const struct handler *handlers, void *state)
{
	for (; handlers && handlers->events; handlers++)
		*pool_vector_add(&analysis->pool, &analysis->listeners) =
			(struct listener){ *handlers, state };
}

void analysis_listen_to_intervals(struct analysis *analysis, struct interval_listener listener)
{
	*pool_vector_add(&analysis->pool, &analysis->interval_listeners) = listener;
}

static const struct field *first_field(const struct event_class *class, const char *names)
{
	autofree char *copy = string_copy(names);
	const struct field *field = NULL;
	char *rest = copy;

	while (rest && !field)
		field = class_lookup(class, strsep(&rest, "|"));
	return field;
}

static __noinline struct class_handlers *bind_handlers(struct analysis *analysis,
						       const struct event *event)
{
	const struct event_class *class = event->class;
	struct class_handlers *bound = pool_alloc(&analysis->pool, sizeof(*bound));

	hosts_update(analysis);
	hole_queue_update(analysis);
	identity_find(analysis, &bound->identity, class);
	bound->is_trailer = !bound->identity.tid &&
			    names_match("symbols:function *statedump_kernel_symbol", class->name);
	vector_for_each(listener, &analysis->listeners) {
		struct bound_handler *binding;

		if (!names_match(listener->handler.events, class->name))
			continue;
		binding = pool_vector_add(&analysis->pool, &bound->bindings);
		*binding = (struct bound_handler){ listener->handler.callback, listener->state,
						   listener->handler.always };
		for (int i = 0; i < HANDLER_FIELDS_MAX; i++)
			binding->fields[i] = first_field(class, listener->handler.fields[i]);
	}
	return *pool_vector_reach(&analysis->pool, &analysis->by_class, class->index) = bound;
}

static void dispatch_event(struct analysis *analysis, const struct event *event)
{
	const struct scope *scope = &analysis->scope;
	u32 index = event->class->index;
	struct class_handlers *bound =
		index < analysis->by_class.count ? analysis->by_class.items[index] : NULL;
	struct hit hit = { analysis, &analysis->pool, event, event->time };

	bound = bound ?: bind_handlers(analysis, event);
	analysis->origin = analysis->origin ?: event->time;
	analysis->now = max(analysis->now, event->time);
	hit.host = bound->identity.host;
	if (!bound->is_trailer)
		hit.host->now = analysis->now;
	if (unlikely(analysis->trace->new_holes.count || analysis->hole_queue.next < event->time))
		hole_queue_advance(analysis, event->time);
	hit.thread = thread_identify(analysis, &bound->identity, event);
	hit.selected = scope_has_thread(scope, hit.thread) && event_passes(scope->filter, event);
	hit.in_scope = hit.selected && span_has(scope, event->time);
	vector_for_each(binding, &bound->bindings) {
		if (!hit.in_scope && !binding->always)
			continue;
		hit.fields = binding->fields;
		hit.class_data = &binding->class_data;
		binding->callback(binding->state, &hit);
	}
}

void analysis_run(struct analysis *analysis)
{
	for (const struct event *event; (event = trace_next(analysis->trace));)
		dispatch_event(analysis, event);
}

void analysis_catch_up(struct analysis *analysis)
{
	hosts_update(analysis);
	hole_queue_update(analysis);
	hole_queue_advance(analysis,
			   analysis->trace->options.follow_margin ? analysis->now : ~0ULL);
	threads_catch_up(&analysis->threads);
	schedule_catch_up(analysis);
}

const char *hit_value_name(const struct hit *hit, int field)
{
	struct text *value = &hit->analysis->scratch;

	value->length = 0;
	if (hit->fields[field])
		value_write_bare(value, hit->event, hit->fields[field]);
	return analysis_name(hit->analysis, span_of(text_string(value)));
}

const char *hit_short_name(const struct hit *hit, const char *prefix)
{
	const char *name = hit->event->class->name, *found;

	if (!*hit->class_data) {
		found = strstr(name, prefix);
		*hit->class_data = (void *)analysis_name(
			hit->analysis, span_of(found ? found + strlen(prefix) : name));
	}
	return *hit->class_data;
}
