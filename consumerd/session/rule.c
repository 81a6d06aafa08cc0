// SPDX-License-Identifier: MIT
#include "consumerd/session/rule.h"

#include <wisp/probe-abi.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/filter/compile.h"
#include "core/glob.h"

void rule_free(struct rule *rule)
{
	vector_for_each(exclusion, &rule->exclusions)
		free(*exclusion);
	free(rule->exclusions.items);
	free(rule->kind);
	free(rule->pattern);
	free(rule->name);
	free(rule->filter);
	free(rule->problem);
	free(rule);
}

static int check_exclusions(const json_t *exclusions)
{
	const json_t *exclusion;
	size_t i;

	if (json_array_size(exclusions) > RULE_EXCLUSIONS_MAX)
		return fail(-E2BIG, "a rule may have at most %d exclusions", RULE_EXCLUSIONS_MAX);
	json_array_foreach(exclusions, i, exclusion)
		if (!json_is_string(exclusion) || json_string_length(exclusion) > RULE_TEXT_MAX)
			return fail(-EINVAL, "an exclusion must be a name of at most %d bytes",
				    RULE_TEXT_MAX);
	return 0;
}

int rule_from_json(const json_t *json, struct rule **result)
{
	const char *kind = "tracepoint", *pattern, *name = NULL, *filter = NULL;
	int level_min = 0, level_max = WISP_DEBUG, enabled = true, implied = false, error;
	autofree struct wisp_filter *compiled = NULL;
	json_t *exclusions = NULL, *exclusion;
	json_error_t problem;
	struct rule *rule;
	size_t i;

	if (json_unpack_ex((json_t *)json, &problem, 0, "{s?s,ss,s?s,s?o,s?i,s?i,s?s,s?b,s?b}",
			   "kind", &kind, "pattern", &pattern, "name", &name, "exclusions",
			   &exclusions, "level_min", &level_min, "level_max", &level_max, "filter",
			   &filter, "enabled", &enabled, "implied", &implied))
		return fail(-EINVAL, "malformed rule: %s", problem.text);
	if (strlen(pattern) > RULE_TEXT_MAX)
		return fail(-E2BIG, "'%.40s...' is over the limit of %d bytes", pattern,
			    RULE_TEXT_MAX);
	if (level_min < 0 || level_min > level_max || level_max > WISP_DEBUG)
		return fail(-EINVAL, "log levels %d to %d are not within 0 to %d", level_min,
			    level_max, WISP_DEBUG);
	error = check_exclusions(exclusions) ?: filter_compile(filter, NULL, 0, &compiled);
	if (error)
		return error;

	rule = *result = zalloc(sizeof(*rule));
	*rule = (struct rule){
		string_copy(kind), string_copy(pattern), string_copy(name), {},	    level_min,
		level_max,	   string_copy(filter),	 enabled,	    implied
	};
	json_array_foreach(exclusions, i, exclusion)
		*vector_add(&rule->exclusions) = string_copy(json_string_value(exclusion));
	return 0;
}

json_t *rule_json(const struct rule *rule)
{
	json_t *exclusions = json_array();

	vector_for_each(exclusion, &rule->exclusions)
		json_array_append_new(exclusions, json_string(*exclusion));
	return json_pack("{ss,ss,ss*,so,si,si,ss*,sb,so*}", "kind", rule->kind, "pattern",
			 rule->pattern, "name", rule->name, "exclusions", exclusions, "level_min",
			 rule->level_min, "level_max", rule->level_max, "filter", rule->filter,
			 "enabled", rule->enabled, "served", rule->served ? json_true() : NULL);
}

bool rule_same(const struct rule *a, const struct rule *b)
{
	if (!string_is(a->pattern, b->pattern) || !string_is(a->kind, b->kind) ||
	    !string_is(a->name, b->name) || !string_is(a->filter, b->filter) ||
	    a->level_min != b->level_min || a->level_max != b->level_max ||
	    a->exclusions.count != b->exclusions.count)
		return false;
	for (size_t i = 0; i < a->exclusions.count; i++)
		if (!string_is(a->exclusions.items[i], b->exclusions.items[i]))
			return false;
	return true;
}

bool rule_selects(const struct rule *rule, const char *name)
{
	vector_for_each(exclusion, &rule->exclusions)
		if (wisp_glob(*exclusion, name))
			return false;
	return wisp_glob(rule->pattern, name);
}

void rule_set_problem(struct rule *rule, const char *format, ...)
{
	struct text problem = {};
	va_list arguments;

	if (format) {
		va_start(arguments, format);
		text_vprintf(&problem, format, arguments);
		va_end(arguments);
	}
	free(rule->problem);
	rule->problem = problem.bytes;
}
