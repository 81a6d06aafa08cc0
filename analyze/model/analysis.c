// SPDX-License-Identifier: MIT
#include "analyze/model/analysis.h"

#include "analyze/model/stack.h"
#include "analyze/write/value.h"

struct listener {
	struct handler handler;
	void *state;
};

struct binding {
	void (*take)(void *state, const struct hit *hit);
	void *state;
	bool always;
	void *memo;
	const struct field *fields[HANDLER_FIELDS_MAX];
};

struct route {
	struct identity identity;
	bool is_afterword; /* the daemon adds it when the recording is over */
	VECTOR(struct binding) bindings;
};

struct analysis *analysis_new(struct trace *trace, const struct scope *scope)
{
	struct analysis *analysis = zalloc(sizeof(*analysis));

	analysis->trace = trace;
	analysis->scope = *scope;
	analysis->scope.end = scope->end ?: ~0ULL;
	analysis->sights.next = ~0ULL;
	trace->options.keeps_holes = true;
	pool_own_map(&analysis->pool, &analysis->names, NULL);
	pool_own(&analysis->pool, &analysis->scratch);
	pool_own(&analysis->pool, &analysis->sights.pending);
	threads_listen(analysis);
	schedule_listen(analysis);
	analysis->symbols = symbols_new(analysis);
	analysis->stacks = stacks_new(analysis);
	sights_update(analysis);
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

static __noinline struct route *make_route(struct analysis *analysis, const struct event *event)
{
	const struct event_class *class = event->class;
	struct route *route = pool_alloc(&analysis->pool, sizeof(*route));

	hosts_update(analysis);
	sights_update(analysis);
	identity_find(analysis, &route->identity, class);
	route->is_afterword = !route->identity.tid &&
			      names_match("symbols:function *statedump_kernel_symbol", class->name);
	vector_for_each(listener, &analysis->listeners) {
		struct binding *binding;

		if (!names_match(listener->handler.events, class->name))
			continue;
		binding = pool_vector_add(&analysis->pool, &route->bindings);
		*binding = (struct binding){ listener->handler.take, listener->state,
					     listener->handler.always };
		for (int i = 0; i < HANDLER_FIELDS_MAX; i++)
			binding->fields[i] = first_field(class, listener->handler.fields[i]);
	}
	return *pool_vector_reach(&analysis->pool, &analysis->routes, class->index) = route;
}

static void hand_out(struct analysis *analysis, const struct event *event)
{
	const struct scope *scope = &analysis->scope;
	u32 index = event->class->index;
	struct route *route = index < analysis->routes.count ? analysis->routes.items[index] : NULL;
	struct hit hit = { analysis, &analysis->pool, event, event->time };

	route = route ?: make_route(analysis, event);
	analysis->origin = analysis->origin ?: event->time;
	analysis->now = max(analysis->now, event->time);
	hit.host = route->identity.host;
	if (!route->is_afterword)
		hit.host->now = analysis->now;
	if (unlikely(analysis->trace->new_holes.count || analysis->sights.next < event->time))
		sights_advance(analysis, event->time);
	hit.thread = thread_identify(analysis, &route->identity, event);
	hit.picked = scope_has_thread(scope, hit.thread) && event_passes(scope->filter, event);
	hit.wanted = hit.picked && span_has(scope, event->time);
	vector_for_each(binding, &route->bindings) {
		if (!hit.wanted && !binding->always)
			continue;
		hit.fields = binding->fields;
		hit.memo = &binding->memo;
		binding->take(binding->state, &hit);
	}
}

void analysis_run(struct analysis *analysis)
{
	for (const struct event *event; (event = trace_next(analysis->trace));)
		hand_out(analysis, event);
}

void analysis_catch_up(struct analysis *analysis)
{
	hosts_update(analysis);
	sights_update(analysis);
	sights_advance(analysis, analysis->trace->options.follow_margin ? analysis->now : ~0ULL);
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

	if (!*hit->memo) {
		found = strstr(name, prefix);
		*hit->memo = (void *)analysis_name(hit->analysis,
						   span_of(found ? found + strlen(prefix) : name));
	}
	return *hit->memo;
}
