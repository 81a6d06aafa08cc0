// SPDX-License-Identifier: MIT
#include "consumerd/source/counters/choice.h"

#include <ctype.h>

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/filter/compile.h"
#include "core/filter_run.h"
#include "monitor/sampler/sampler.h"

#define DEFAULT_INTERVAL SECOND

struct candidate {
	const u16 *operands;
	const void *row;
};

static u32 groups_matching(const char *pattern)
{
	u32 groups = 0;

	pattern = string_after(pattern, COUNTER_EVENT_PREFIX) ?: pattern;
	for (int group = 0; group < COUNTER_GROUP_COUNT; group++)
		if (string_is(pattern, "all") ||
		    wisp_glob_bounded(pattern, counter_groups[group].name, UINT32_MAX))
			groups |= 1u << group;
	return groups;
}

static int parse_word(const char *word, struct choice *choice)
{
	u32 groups = groups_matching(word);

	if (isdigit((u8)*word) || *word == '.')
		return counter_interval_parse(word, &choice->interval);
	choice->groups |= groups;
	return groups || !*word ?
		       0 :
		       counter_group_find(string_after(word, COUNTER_EVENT_PREFIX) ?: word);
}

/* Keeps the groups that have the operand, since no row of another can match. */
static int bind_operand(struct choice *choice, u32 operand)
{
	const struct wisp_operand *use = wisp_filter_operand(choice->filter, operand);
	struct suggestion suggestion = { .typed = wisp_operand_name(choice->filter, operand) };
	u32 having = 0;

	if (use->context || use->index != WISP_NO_INDEX)
		return fail(-EINVAL,
			    "cannot filter counters on '%s': they have no contexts or arrays",
			    suggestion.typed);
	for (int id = COUNTER_NONE + 1; id < COUNTER_COUNT; id++) {
		const struct counter *counter = &counter_catalog[id];
		struct counter_name field = counter_field_name(counter);

		if (!(choice->groups & 1u << counter->group))
			continue;
		suggest(&suggestion, field.text);
		if (string_is(field.text, suggestion.typed) ||
		    string_is(counter->name, suggestion.typed)) {
			choice->operands[counter->group][operand] = id;
			having |= 1u << counter->group;
		}
	}
	choice->groups = having;
	if (!having)
		return fail(
			-EINVAL,
			"'%s' is not a field of those counters%s; 'wisp monitor --list' names them",
			suggestion.typed, suggestion.hint);
	return 0;
}

int choice_parse(const struct rule *rule, struct choice *choice)
{
	autofree char *words = string_copy(rule->pattern);
	char *rest = words, *word;
	int error = 0;

	*choice = (struct choice){ .interval = DEFAULT_INTERVAL };
	while (!error && (word = strsep(&rest, ",")))
		error = parse_word(word, choice);
	choice->groups = choice->groups ?: COUNTERS_ALL;
	vector_for_each(exclusion, &rule->exclusions)
		choice->groups &= ~groups_matching(*exclusion);
	error = error ?: filter_compile(rule->filter, NULL, 0, &choice->filter);
	for (u32 i = 0; !error && choice->filter && i < choice->filter->operand_count; i++)
		error = bind_operand(choice, i);
	/* Readers want each sample's interval, but behind a filter every event must be a match. */
	if (!choice->filter)
		choice->groups |= COUNTERS_BIT(sample);
	return error;
}

static enum wisp_kind load(const void *source, u32 operand, struct wisp_value *value)
{
	const struct candidate *candidate = source;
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

bool choice_takes(const struct choice *choice, enum counter_group_id group, const void *row)
{
	struct candidate candidate = { choice->operands[group], row };

	return choice->groups & 1u << group &&
	       (!choice->filter || wisp_filter_run(choice->filter, load, &candidate));
}
