// SPDX-License-Identifier: MIT
#include "analyze/model/coverage.h"

#include "common/base/order.h"
#include "common/base/text.h"
#include "reader/filter.h"

static struct subtrace *subtrace_of(struct trace_coverage *coverage, struct pool *pool,
				    const struct schema *schema)
{
	autofree char *name = string_printf("%s/%s/%s/%llu", schema->host,
					    schema_setting(schema, "trace_name") ?: "",
					    basename(schema->folder), (u64)schema->declared_origin);

	return pool_map_get_string(pool, &coverage->by_name, name, struct subtrace);
}

static void add_periods(struct subtrace *subtrace, const struct schema *schema,
			const json_t *periods)
{
	json_t *period;
	size_t i;

	json_array_foreach(periods, i, period)
		*vector_add(&subtrace->periods) = (struct period){
			.begin = trace_time_of(schema, json_get_integer(period, "from")),
			.subtrace = subtrace,
			.rules = json_object_get(period, "rules"),
			.tracker = json_object_get(period, "track"),
			.processes = json_object_get(period, "processes"),
			.has_children = json_get_bool(period, "children"),
		};
}

static int compare_periods(const void *left, const void *right)
{
	const struct period *a = left, *b = right;

	return order_of(a->begin, b->begin);
}

/* Sorts the periods, drops those that later chunks repeat, and sets their ends. */
static void join_periods(struct subtrace *subtrace)
{
	struct period *all = subtrace->periods.items;
	size_t kept = 0;

	vector_sort(&subtrace->periods, compare_periods);
	vector_for_each(period, &subtrace->periods) {
		kept -= kept && all[kept - 1].begin == period->begin;
		if (kept)
			all[kept - 1].end = period->begin;
		all[kept] = *period;
		all[kept++].end = ~0ULL;
	}
	subtrace->periods.count = kept;
}

static void release_json(void *value)
{
	json_decref(value);
}

void coverage_update(struct trace_coverage *coverage, struct pool *pool, const struct trace *trace)
{
	size_t settled = coverage->subtraces.count;

	while (coverage->schemas_seen < trace->schemas.count) {
		const struct schema *schema = trace->schemas.items[coverage->schemas_seen++];
		const char *text = schema_setting(schema, "coverage");
		json_t *periods = text ? json_loads(text, 0, NULL) : NULL;
		struct subtrace *subtrace = periods ? subtrace_of(coverage, pool, schema) : NULL;

		if (!subtrace)
			continue;
		pool_defer(pool, release_json, periods);
		*pool_vector_add(pool, &subtrace->schemas) = schema;
		if (!subtrace->schema) {
			subtrace->schema = schema;
			pool_own(pool, &subtrace->periods);
			pool_own_map(pool, &subtrace->events, NULL);
			*pool_vector_add(pool, &coverage->subtraces) = subtrace;
		}
		if (!subtrace->is_settled)
			add_periods(subtrace, schema, periods);
	}
	for (; settled < coverage->subtraces.count; settled++) {
		join_periods(coverage->subtraces.items[settled]);
		coverage->subtraces.items[settled]->is_settled = true;
	}
}

const struct map *subtrace_events(struct subtrace *subtrace, const struct trace *trace)
{
	if (subtrace->classes_seen == trace->classes.count)
		return &subtrace->events;
	subtrace->classes_seen = trace->classes.count;
	vector_for_each(schema, &subtrace->schemas)
		vector_for_each(class, &(*schema)->events)
			map_intern(&subtrace->events, span_of((*class)->name));
	return &subtrace->events;
}

const char *coverage_any_filter(const struct trace_coverage *coverage)
{
	const json_t *rule;
	size_t i;

	vector_for_each(subtrace, &coverage->subtraces)
		vector_for_each(period, &(*subtrace)->periods)
			json_array_foreach(period->rules, i, rule)
				if (json_get_string(rule, "filter"))
					return json_get_string(rule, "filter");
	return NULL;
}

enum share period_share(const struct period *period, const char *event, const char **filter)
{
	enum share share = SHARE_NONE;
	const json_t *rule;
	size_t i;

	json_array_foreach(period->rules, i, rule) {
		if (!names_match(json_get_string(rule, "events") ?: "", event))
			continue;
		if (!json_get_string(rule, "filter"))
			return SHARE_ALL;
		share = SHARE_FILTERED;
		if (filter)
			*filter = json_get_string(rule, "filter");
	}
	return share;
}

bool period_takes_everything(const struct period *period)
{
	const json_t *rule = json_array_get(period->rules, 0);

	return string_is(json_get_string(rule, "events"), "*") && !json_get_string(rule, "filter");
}
