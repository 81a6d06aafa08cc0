// SPDX-License-Identifier: MIT
#include "consumerd/source/counters/rule.h"

#include <ctype.h>

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/filter/compile.h"
#include "core/filter_run.h"
#include "monitor/sampler/sampler.h"

#define DEFAULT_INTERVAL SECOND

struct filtered_row {
	const u16 *operands;
	const void *row;
};

static u32 groups_matching(const char *pattern)
{
	u32 groups = 0;

	pattern = string_after(pattern, COUNTER_EVENT_PREFIX) ?: pattern;
	for (int group = 0; group < COUNTER_GROUP_COUNT; group++)
		if (string_is(pattern, "all") || wisp_glob(pattern, counter_groups[group].name))
			groups |= 1u << group;
	return groups;
}

static int parse_word(const char *word, struct counter_rule *parsed)
{
	u32 groups = groups_matching(word);

	if (isdigit((u8)*word) || *word == '.')
		return counter_interval_parse(word, &parsed->interval);
	parsed->groups |= groups;
	return groups || !*word ?
		       0 :
		       counter_group_find(string_after(word, COUNTER_EVENT_PREFIX) ?: word);
}

/* Finds the operand's counter in each group. A group without it cannot match, and is dropped. */
static int bind_operand(struct counter_rule *parsed, struct wisp_named_operand operand)
{
	struct suggestion suggestion = { .typed = operand.name };
	u32 having = 0;

	if (operand.context || operand.index != WISP_NO_INDEX)
		return fail(-EINVAL,
			    "cannot filter counters on '%s': they have no contexts or arrays",
			    suggestion.typed);
	for (int id = COUNTER_NONE + 1; id < COUNTER_COUNT; id++) {
		const struct counter *counter = &counter_catalog[id];
		struct counter_name field = counter_field_name(counter);

		if (!(parsed->groups & 1u << counter->group))
			continue;
		if (suggest(&suggestion, field.text) || string_is(counter->name, operand.name)) {
			parsed->operands[counter->group][operand.number] = id;
			having |= 1u << counter->group;
		}
	}
	parsed->groups = having;
	if (!having)
		return fail(
			-EINVAL,
			"'%s' is not a field of those counters%s; 'wisp monitor --list' names them",
			suggestion.typed, suggestion.hint);
	return 0;
}

int counter_rule_parse(const struct rule *rule, struct counter_rule *parsed)
{
	autofree char *words = string_copy(rule->pattern);
	char *rest = words, *word;
	int error = 0;

	*parsed = (struct counter_rule){ .interval = DEFAULT_INTERVAL };
	while (!error && (word = strsep(&rest, ",")))
		error = parse_word(word, parsed);
	parsed->groups = parsed->groups ?: COUNTERS_ALL;
	vector_for_each(exclusion, &rule->exclusions)
		parsed->groups &= ~groups_matching(*exclusion);
	error = error ?: filter_compile(rule->filter, NULL, 0, &parsed->filter);
	wisp_for_each_operand(operand, parsed->filter)
		error = error ?: bind_operand(parsed, operand);
	/* Readers want each sample's interval, but behind a filter every event must be a match. */
	if (!parsed->filter)
		parsed->groups |= COUNTERS_BIT(sample);
	return error;
}

static enum wisp_kind load(const void *source, u32 operand, struct wisp_value *value)
{
	const struct filtered_row *candidate = source;
	const struct counter *counter = &counter_catalog[candidate->operands[operand]];

	if (counter->kind == KIND_TEXT) {
		*value = (struct wisp_value){ .text = counter_label(candidate->row, counter),
					      .limit = UINT32_MAX };
		return WISP_KIND_TEXT;
	}
	if (counter->kind == KIND_ID) {
		value->integer = atoll(counter_label(candidate->row, counter));
		return WISP_KIND_INTEGER;
	}
	value->real = counter_value(candidate->row, counter);
	return isnan(value->real) ? WISP_KIND_NONE : WISP_KIND_REAL;
}

bool counter_rule_takes(const struct counter_rule *parsed, enum counter_group_id group,
			const void *row)
{
	struct filtered_row candidate = { parsed->operands[group], row };

	return parsed->groups & 1u << group &&
	       (!parsed->filter || wisp_filter_run(parsed->filter, load, &candidate));
}
