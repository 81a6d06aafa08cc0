// SPDX-License-Identifier: MIT
/* Tries each rule of rules.c on the figures, and writes the text of the findings. */
#include "monitor/check/checks.h"
#include "monitor/check/rules.h"
#include "monitor/rows.h"

#define SAME_FINDINGS_MAX 3

static const char *const comparison_signs[] = {
	[AT_LEAST] = ">=", [ABOVE] = ">", [AT_MOST] = "<="
};

static double figure_of(const struct checked_row *checked, enum counter_id counter)
{
	return counter_near(checked->diagnosis->figures, checked->group, checked->row, counter);
}

static bool holds(const struct checked_row *checked, const struct threshold *condition)
{
	double figure = figure_of(checked, condition->counter);

	if (condition->comparison == AT_MOST)
		return figure <= condition->limit;
	return condition->comparison == ABOVE ? figure > condition->limit :
						figure >= condition->limit;
}

static bool all_hold(const struct checked_row *checked, const struct check_rule *rule)
{
	for (size_t i = 0; i < ARRAY_SIZE(rule->when) && rule->when[i].counter; i++)
		if (!holds(checked, &rule->when[i]))
			return false;
	return true;
}

static bool is_critical(const struct checked_row *checked, const struct check_rule *rule)
{
	return rule->critical.counter && holds(checked, &rule->critical);
}

/* "busy" for a counter of the checked row, "pressure.io_some" for another. */
static void add_name(struct text *text, const struct checked_row *checked,
		     const struct counter *counter)
{
	if (counter->group != checked->group || counter_group_is_single(counter->group))
		text_printf(text, "%s.", counter_groups[counter->group].name);
	text_add_string(text, counter->name);
}

static void add_evidence(struct finding *finding, const struct checked_row *checked,
			 enum counter_id id)
{
	const struct counter *counter = &counter_catalog[id];

	if (!id || json_object_get(finding->figures, counter_full_name(counter).text))
		return;
	json_object_set_new(finding->figures, counter_full_name(counter).text,
			    figure_json(figure_of(checked, id)));
	if (finding->evidence.length)
		text_add_string(&finding->evidence, ", ");
	add_name(&finding->evidence, checked, counter);
	text_printf(&finding->evidence, " %s",
		    counter_show(counter->kind, figure_of(checked, id)).text);
}

static void add_condition(struct finding *finding, const struct checked_row *checked,
			  const struct threshold *condition, const char *lead)
{
	const struct counter *counter = &counter_catalog[condition->counter];

	if (!condition->counter)
		return;
	add_evidence(finding, checked, condition->counter);
	text_add_string(&finding->threshold, lead);
	add_name(&finding->threshold, checked, counter);
	text_printf(&finding->threshold, " %s %s", comparison_signs[condition->comparison],
		    counter_show(counter->kind, condition->limit).text);
}

static void report(struct diagnosis *diagnosis, const struct check_rule *rule,
		   const struct checked_row *checked, const char *subject)
{
	struct finding *finding = diagnosis_add(diagnosis, rule->id, subject);

	finding->severity = is_critical(checked, rule) ? SEVERITY_CRITICAL : SEVERITY_WARNING;
	finding->title = string_printf(rule->title, subject);
	for (size_t i = 0; i < ARRAY_SIZE(rule->when); i++)
		add_condition(finding, checked, &rule->when[i], i ? " and " : "");
	add_condition(finding, checked, &rule->critical, "; critical at ");
	for (size_t i = 0; i < ARRAY_SIZE(rule->evidence); i++)
		add_evidence(finding, checked, rule->evidence[i]);
	if (rule->blame || rule->blame_by[0])
		(rule->blame ?: blame_greatest)(finding, checked, rule->blame_by);
	finding_suggest(finding, diagnosis,
			rule->command && finding->culprits.count ? rule->command :
								   rule->command_for_all);
}

static bool is_explained(struct diagnosis *diagnosis, const struct check_rule *rule)
{
	for (size_t i = 0; i < ARRAY_SIZE(rule->unless) && rule->unless[i]; i++)
		if (diagnosis_count(diagnosis, rule->unless[i], NULL))
			return true;
	return false;
}

/* An id has one finding for each subject, and few in all. A critical one replaces a warning. */
static bool find_room(struct diagnosis *diagnosis, const char *id, const char *subject,
		      bool critical)
{
	if (diagnosis_count(diagnosis, id, subject))
		return critical && diagnosis_drop_warning(diagnosis, id, subject);
	return diagnosis_count(diagnosis, id, NULL) < SAME_FINDINGS_MAX ||
	       (critical && diagnosis_drop_warning(diagnosis, id, NULL));
}

static void try_rule(struct diagnosis *diagnosis, const struct check_rule *rule)
{
	const struct counter *measure = &counter_catalog[rule->when[0].counter];
	autofree const void **rows = counter_rows_by(diagnosis->figures, measure);
	struct checked_row checked = { diagnosis, measure->group };

	for (size_t i = 0; (checked.row = rows[i]) && holds(&checked, &rule->when[0]); i++) {
		const char *subject = row_key_label(checked.group, checked.row);

		if (checked.group == COUNTERS_process && process_is_sampler(checked.row))
			continue;
		if (all_hold(&checked, rule) &&
		    find_room(diagnosis, rule->id, subject, is_critical(&checked, rule)))
			report(diagnosis, rule, &checked, subject);
	}
}

void check_figures(struct diagnosis *diagnosis)
{
	for (const struct check_rule *rule = check_rules; rule->id; rule++)
		if (!diagnosis_ignores(diagnosis, rule->id) && !is_explained(diagnosis, rule))
			try_rule(diagnosis, rule);
}

const char *rule_id(size_t index)
{
	return check_rules[index].id;
}
