// SPDX-License-Identifier: MIT
#include "analyze/model/analysis.h"

#include "analyze/model/stack.h"

struct binding {
	const struct handler *handler;
	void *state;
	void *memo;
	const struct field *fields[HANDLER_FIELDS_MAX];
};

struct route {
	struct identity identity;
	VECTOR(struct binding) bindings;
};

struct analysis *analysis_new(struct trace *trace, const struct scope *scope)
{
	struct analysis *analysis = zalloc(sizeof(*analysis));

	analysis->trace = trace;
	analysis->scope = *scope;
	analysis->scope.end = scope->end ?: ~0ULL;
	threads_listen(analysis);
	schedule_listen(analysis);
	analysis->stacks = stacks_new(analysis);
	return analysis;
}

void analysis_free(struct analysis **freeing)
{
	struct analysis *analysis = *freeing;

	if (!analysis)
		return;
	stacks_free(analysis->stacks);
	vector_for_each(route, &analysis->routes) {
		if (*route)
			free((*route)->bindings.items);
		free(*route);
	}
	vector_for_each(memory, &analysis->owned)
		free(*memory);
	threads_free(&analysis->threads);
	map_free(&analysis->names);
	free(analysis->listeners.items);
	free(analysis->interval_listeners.items);
	free(analysis->routes.items);
	free(analysis->owned.items);
	free(steal(*freeing));
}

void *analysis_alloc(struct analysis *analysis, size_t size)
{
	return *vector_add(&analysis->owned) = zalloc(size);
}

const char *analysis_name(struct analysis *analysis, struct span text)
{
	return map_intern(&analysis->names, text);
}

void analysis_listen(struct analysis *analysis, const struct handler *handlers, void *state)
{
	for (; handlers && handlers->events; handlers++)
		*vector_add(&analysis->listeners) = (struct listener){ handlers, NULL, state };
}

void analysis_listen_to_intervals(struct analysis *analysis,
				  void (*take)(void *, const struct interval *), void *state)
{
	*vector_add(&analysis->interval_listeners) = (struct listener){ NULL, take, state };
}

void analysis_listen_to_all_threads(struct analysis *analysis,
				    void (*take)(void *, const struct interval *), void *state)
{
	*vector_add(&analysis->interval_listeners) = (struct listener){ NULL, take, state, true };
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
	struct route *route = zalloc(sizeof(*route));

	identity_find(analysis, &route->identity, event);
	vector_for_each(listener, &analysis->listeners) {
		struct binding *binding;

		if (!names_match(listener->handler->events, class->name))
			continue;
		binding = vector_add(&route->bindings);
		binding->handler = listener->handler;
		binding->state = listener->state;
		for (int i = 0; i < HANDLER_FIELDS_MAX; i++)
			binding->fields[i] = first_field(class, listener->handler->fields[i]);
	}
	return *vector_reach(&analysis->routes, class->index) = route;
}

static void hand_out(struct analysis *analysis, const struct event *event)
{
	const struct scope *scope = &analysis->scope;
	u32 index = event->class->index;
	struct route *route = index < analysis->routes.count ? analysis->routes.items[index] : NULL;
	struct hit hit = { analysis, event, event->time };
	bool wanted = event->time >= scope->begin && event->time <= scope->end;

	route = route ?: make_route(analysis, event);
	analysis->origin = analysis->origin ?: event->time;
	analysis->now = event->time;
	if (wanted) {
		analysis->first_time = analysis->first_time ?: event->time;
		analysis->last_time = max(analysis->last_time, event->time);
	}
	hit.thread = thread_identify(analysis, &route->identity, event);
	wanted =
		wanted && scope_has_thread(scope, hit.thread) && event_passes(scope->filter, event);
	hit.wanted = wanted;
	vector_for_each(binding, &route->bindings) {
		if (!wanted && !binding->handler->always)
			continue;
		hit.fields = binding->fields;
		hit.memo = &binding->memo;
		binding->handler->take(binding->state, &hit);
	}
}

void analysis_run(struct analysis *analysis)
{
	for (const struct event *event; (event = trace_next(analysis->trace));)
		hand_out(analysis, event);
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
