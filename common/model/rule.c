// SPDX-License-Identifier: MIT
#include "common/model/rule.h"

#include <strings.h>

#include <wisp/probe-abi.h>

#include "common/base/error.h"
#include "common/base/map.h"
#include "common/base/suggest.h"
#include "common/base/units.h"
#include "common/filter/compile.h"
#include "core/glob.h"

const char *const domain_names[DOMAINS + 1] = { "user", "kernel", "counters" };
const struct enum_names domains = { domain_names,
				    "'%s' is not a domain; there are user, kernel and counters" };

#define KERNEL IN_DOMAIN(DOMAIN_KERNEL)
#define ANY_DOMAIN (IN_DOMAIN(DOMAINS) - 1)

const struct rule_kind builtin_rule_kinds[BUILTIN_RULE_KINDS] = {
	[RULE_TRACEPOINT] = { "tracepoint", KERNEL | IN_DOMAIN(DOMAIN_USER), PRIVILEGE_ANY_CLIENT },
	[RULE_SYSCALL] = { "syscall", KERNEL, PRIVILEGE_ANY_CLIENT },
	[RULE_PROBE] = { "probe", KERNEL, PRIVILEGE_SESSION_OWNER },
	[RULE_KPROBE] = { "kprobe", KERNEL, PRIVILEGE_SESSION_OWNER },
	[RULE_FUNCTION] = { "function", KERNEL, PRIVILEGE_SESSION_OWNER },
	[RULE_USERSPACE_PROBE] = { "userspace-probe", KERNEL, PRIVILEGE_SESSION_OWNER },
	[RULE_PROFILE] = { "profile", KERNEL, PRIVILEGE_ANY_CLIENT },
	[RULE_COUNTERS] = { "counters", ANY_DOMAIN, PRIVILEGE_ANY_CLIENT },
};

const struct rule_kind *rule_kind_find(const char *name)
{
	for (int i = 0; i < BUILTIN_RULE_KINDS; i++)
		if (string_is(name, builtin_rule_kinds[i].name))
			return &builtin_rule_kinds[i];
	table_for_each(rule_kind, kind)
		if (string_is(name, kind->name))
			return kind;
	return NULL;
}

const struct rule_kind *rule_kind_named(const char *name)
{
	static struct map made_up;
	const struct rule_kind *known = rule_kind_find(name);
	struct rule_kind *kind;

	if (known)
		return known;
	kind = map_enter(&made_up, name, strlen(name), sizeof(*kind));
	kind->name = map_key(kind).bytes;
	return kind;
}

/* In the table only so that they are copied and freed. */
#define PRIVATE (NOT_IN_REQUEST | NOT_IN_RESULT)

static const struct model_member rule_members[] = {
	MEMBER(rule, kind, KIND),
	MEMBER(rule, pattern, STRING, IS_REQUIRED),
	MEMBER(rule, name, STRING, IS_SPARSE),
	MEMBER(rule, exclusions, STRING, IS_LIST),
	MEMBER(rule, level_min, UNSIGNED),
	MEMBER(rule, level_max, UNSIGNED),
	MEMBER(rule, filter, STRING, IS_SPARSE),
	MEMBER(rule, count, POINTER, IS_SPARSE, &count_model),
	MEMBER(rule, enabled, BOOL),
	MEMBER(rule, implied, BOOL, NOT_IN_RESULT),
	MEMBER(rule, served, BOOL, NOT_IN_REQUEST | IS_SPARSE),
	MEMBER(rule, diagnosis.detail, STRING, PRIVATE),
	MEMBER(rule, diagnosis.hint, STRING, PRIVATE),
	{},
};

static int check_rule(const void *object)
{
	const struct rule *rule = object;
	autofree struct wisp_filter *compiled = NULL;

	if (strlen(rule->pattern) > RULE_TEXT_MAX)
		return fail(-E2BIG, "'%.40s...' is over the limit of %d bytes", rule->pattern,
			    RULE_TEXT_MAX);
	if (rule->level_min > rule->level_max || rule->level_max > WISP_DEBUG)
		return fail(-EINVAL, "log levels %d to %d are not within 0 to %d", rule->level_min,
			    rule->level_max, WISP_DEBUG);
	if (rule->exclusions.count > RULE_EXCLUSIONS_MAX)
		return fail(-E2BIG, "a rule may have at most %d exclusions", RULE_EXCLUSIONS_MAX);
	vector_for_each(exclusion, &rule->exclusions)
		if (strlen(*exclusion) > RULE_TEXT_MAX)
			return fail(-EINVAL, "an exclusion must be a name of at most %d bytes",
				    RULE_TEXT_MAX);
	return filter_compile(rule->filter, NULL, 0, &compiled);
}

static const struct rule defaults = { RULE_KIND(TRACEPOINT), .level_max = WISP_DEBUG,
				      .enabled = true };

const struct model rule_model = { "rule", sizeof(struct rule), rule_members, &defaults,
				  check_rule };

struct rule *rule_new(const struct rule_kind *kind, const char *pattern)
{
	struct rule *rule = model_new(&rule_model);

	rule->kind = kind;
	rule->pattern = string_copy(pattern);
	return rule;
}

struct rule *rules_add(rule_list *rules, const struct rule_kind *kind, const char *pattern)
{
	return *vector_add(rules) = rule_new(kind, pattern);
}

struct rule *rules_add_named(rule_list *rules, const char *text)
{
	autofree char *copy = string_copy(text);
	char *pattern = copy;

	strsep(&pattern, "=");
	return rules_add(rules, rule_kind_named(copy), pattern ?: "");
}

void rules_free(rule_list *rules)
{
	vector_for_each(rule, rules)
		model_delete(&rule_model, *rule);
	free(rules->items);
}

bool rule_same(const struct rule *a, const struct rule *b)
{
	if (!string_is(a->pattern, b->pattern) || a->kind != b->kind ||
	    !string_is(a->name, b->name) || !string_is(a->filter, b->filter) ||
	    !count_same(a->count, b->count) || a->level_min != b->level_min ||
	    a->level_max != b->level_max || a->exclusions.count != b->exclusions.count)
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
}

char *rule_problem_text(const struct rule *rule)
{
	const char *pattern = rule->pattern, *detail = rule->diagnosis.detail;
	const char *hint = rule->diagnosis.hint ?: "";

	switch (rule->diagnosis.problem) {
	case PROBLEM_NONE:
		break;
	case PROBLEM_UNMATCHED:
		return string_copy(detail ?: "it matches nothing");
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
	case PROBLEM_NOT_COUNTABLE:
		return string_printf("'%s' counts nothing: %s", pattern, detail);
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

static const char *const level_names[] = {
	"EMERG",	"ALERT",      "CRIT",		"ERR",		 "WARNING",
	"NOTICE",	"INFO",	      "DEBUG_SYSTEM",	"DEBUG_PROGRAM", "DEBUG_PROCESS",
	"DEBUG_MODULE", "DEBUG_UNIT", "DEBUG_FUNCTION", "DEBUG_LINE",	 "DEBUG",
};

const char *level_name(int level)
{
	return level_names[min((size_t)level, ARRAY_SIZE(level_names) - 1)];
}

int level_parse(const char *text)
{
	const char *name = strncasecmp(text, "TRACE_", 6) ? text : text + 6;
	struct suggestion suggestion = { .typed = name };
	u64 number;

	if (!parse_number(text, ARRAY_SIZE(level_names) - 1, &number))
		return number;
	for (size_t level = 0; level < ARRAY_SIZE(level_names); level++) {
		/* LTTng also takes LINE for DEBUG_LINE, and so on. */
		if (!strcasecmp(name, level_names[level]) ||
		    !strcasecmp(name,
				string_after(level_names[level], "DEBUG_") ?: level_names[level]))
			return level;
		suggest(&suggestion, level_names[level]);
	}
	return fail(-EINVAL, "'%s' is not a log level%s; they run from EMERG (0) to DEBUG (14)",
		    text, suggestion.hint);
}

int rule_set_level(struct rule *rule, const char *text, bool single)
{
	int level = level_parse(text);

	if (level < 0)
		return level;
	rule->level_min = single ? level : 0;
	rule->level_max = level;
	return 0;
}
