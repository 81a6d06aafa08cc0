// SPDX-License-Identifier: MIT
#include "common/model/rule.h"

#include <wisp/probe-abi.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/filter/compile.h"
#include "core/glob.h"

const char *const domain_names[DOMAINS + 1] = { "user", "kernel", "counters" };

#define KERNEL IN_DOMAIN(DOMAIN_KERNEL)

const struct rule_kind builtin_rule_kinds[BUILTIN_RULE_KINDS] = {
	[RULE_TRACEPOINT] = { "tracepoint", KERNEL | IN_DOMAIN(DOMAIN_USER), PRIVILEGE_ANY_CLIENT },
	[RULE_SYSCALL] = { "syscall", KERNEL, PRIVILEGE_ANY_CLIENT },
	[RULE_PROBE] = { "probe", KERNEL, PRIVILEGE_SESSION_OWNER },
	[RULE_KPROBE] = { "kprobe", KERNEL, PRIVILEGE_SESSION_OWNER },
	[RULE_FUNCTION] = { "function", KERNEL, PRIVILEGE_SESSION_OWNER },
	[RULE_USERSPACE_PROBE] = { "userspace-probe", KERNEL, PRIVILEGE_SESSION_OWNER },
	[RULE_PROFILE] = { "profile", KERNEL, PRIVILEGE_ANY_CLIENT },
	[RULE_COUNTERS] = { "counters", IN_DOMAIN(DOMAIN_COUNTERS), PRIVILEGE_ANY_CLIENT },
};

static const struct rule_kind *rule_kind_named(const char *name)
{
	static const struct rule_kind unknown;

	for (int i = 0; i < BUILTIN_RULE_KINDS; i++)
		if (string_is(name, builtin_rule_kinds[i].name))
			return &builtin_rule_kinds[i];
	table_for_each(rule_kind, kind)
		if (string_is(name, kind->name))
			return kind;
	return &unknown;
}

void rule_free(struct rule *rule)
{
	vector_for_each(exclusion, &rule->exclusions)
		free(*exclusion);
	free(rule->exclusions.items);
	free(rule->kind);
	free(rule->pattern);
	free(rule->name);
	free(rule->filter);
	rule_diagnose(rule, PROBLEM_NONE, NULL, NULL);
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
	*rule = (struct rule){ rule_kind_named(kind),
			       string_copy(kind),
			       string_copy(pattern),
			       string_copy(name),
			       {},
			       level_min,
			       level_max,
			       string_copy(filter),
			       enabled,
			       implied };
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

void rule_diagnose(struct rule *rule, enum rule_problem problem, const char *detail,
		   const char *hint)
{
	struct rule_diagnosis old = rule->diagnosis;

	rule->diagnosis =
		(struct rule_diagnosis){ problem, string_copy(detail), string_copy(hint) };
	free(old.detail);
	free(old.hint);
	free(rule->problem);
	rule->problem = rule_problem_text(rule);
	rule->pending = !rule_is_at_fault(rule);
}

char *rule_problem_text(const struct rule *rule)
{
	const char *pattern = rule->pattern, *detail = rule->diagnosis.detail;
	const char *hint = rule->diagnosis.hint ?: "";

	switch (rule->diagnosis.problem) {
	case PROBLEM_NONE:
		break;
	case PROBLEM_UNMATCHED:
		return string_copy(detail);
	case PROBLEM_ALL_EXCLUDED:
		return string_printf("all that '%s' matches is excluded", pattern);
	case PROBLEM_KERNEL_LACKS_FIELDS:
		return string_printf("no event of '%s' has the fields that '%s' names; "
				     "'wisp list -k --fields' shows them",
				     pattern, rule->filter);
	case PROBLEM_KERNEL_REFUSES:
		return string_printf("the kernel refuses every event of '%s'", pattern);
	case PROBLEM_UNKNOWN_EVENT:
		return string_printf("'%s' matches no known event%s", pattern, hint);
	case PROBLEM_KNOWN_EVENTS_EXCLUDED:
		return string_printf("every known event of '%s' is excluded", pattern);
	case PROBLEM_NO_SUCH_LEVEL:
		return string_printf("no event of '%s' has the log level asked for", pattern);
	case PROBLEM_NO_SUCH_FIELD:
		return string_printf("no event of '%s' has the field '%s' that its filter tests%s",
				     pattern, detail,
				     *hint ? hint : "; a text goes in double quotes");
	case PROBLEM_NOT_RECORDED:
		return string_printf("'%s' never matched: no such event %s%s", pattern,
				     rule->filter ? "passed its filter" : "was recorded", hint);
	case PROBLEM_NOT_LOADED:
		return string_printf("'%s' never matched: no file that was loaded has such a probe",
				     pattern);
	case PROBLEM_NOT_FIRED:
		return string_printf("'%s' never fired%s%s", pattern, detail ? ": " : "",
				     detail ?: "");
	case PROBLEM_NO_COUNTER_PASSED:
		return string_printf("no counter has passed the filter '%s'", rule->filter);
	}
	return NULL;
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
