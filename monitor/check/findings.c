// SPDX-License-Identifier: MIT
/* Tries each rule on the figures, and words what it finds. */
#include "monitor/check/judges.h"
#include "monitor/check/rules.h"
#include "monitor/rows.h"

#define SAME_FINDINGS_MAX 3

static const char *const comparison_signs[] = {
	[AT_LEAST] = ">=", [ABOVE] = ">", [AT_MOST] = "<="
};

static double figure_of(const struct suspect *suspect, enum counter_id counter)
{
	return counter_near(suspect->verdict->figures, suspect->group, suspect->row, counter);
}

static bool holds(const struct suspect *suspect, const struct condition *condition)
{
	double figure = figure_of(suspect, condition->counter);

	if (condition->comparison == AT_MOST)
		return figure <= condition->limit;
	return condition->comparison == ABOVE ? figure > condition->limit :
						figure >= condition->limit;
}

static bool all_hold(const struct suspect *suspect, const struct rule *rule)
{
	for (size_t i = 0; i < ARRAY_SIZE(rule->when) && rule->when[i].counter; i++)
		if (!holds(suspect, &rule->when[i]))
			return false;
	return true;
}

static bool is_critical(const struct suspect *suspect, const struct rule *rule)
{
	return rule->critical.counter && holds(suspect, &rule->critical);
}

/* "busy" for the suspect's own counter, "pressure.io_some" for another. */
static void add_name(struct text *text, const struct suspect *suspect,
		     const struct counter *counter)
{
	if (counter->group != suspect->group || counter_group_is_single(counter->group))
		text_printf(text, "%s.", counter_groups[counter->group].name);
	text_add_string(text, counter->name);
}

static void add_evidence(struct finding *finding, const struct suspect *suspect, enum counter_id id)
{
	const struct counter *counter = &counter_catalog[id];

	if (!id || json_object_get(finding->figures, counter_full_name(counter).text))
		return;
	json_object_set_new(finding->figures, counter_full_name(counter).text,
			    figure_json(figure_of(suspect, id)));
	if (finding->evidence.length)
		text_add_string(&finding->evidence, ", ");
	add_name(&finding->evidence, suspect, counter);
	text_printf(&finding->evidence, " %s",
		    counter_show(counter->kind, figure_of(suspect, id)).text);
}

static void add_condition(struct finding *finding, const struct suspect *suspect,
			  const struct condition *condition, const char *lead)
{
	const struct counter *counter = &counter_catalog[condition->counter];

	if (!condition->counter)
		return;
	add_evidence(finding, suspect, condition->counter);
	text_add_string(&finding->threshold, lead);
	add_name(&finding->threshold, suspect, counter);
	text_printf(&finding->threshold, " %s %s", comparison_signs[condition->comparison],
		    counter_show(counter->kind, condition->limit).text);
}

static void report(struct verdict *verdict, const struct rule *rule, const struct suspect *suspect,
		   const char *subject)
{
	struct finding *finding = verdict_add(verdict, rule->id, subject);

	finding->severity = is_critical(suspect, rule) ? SEVERITY_CRITICAL : SEVERITY_WARNING;
	finding->title = string_printf(rule->title, subject);
	for (size_t i = 0; i < ARRAY_SIZE(rule->when); i++)
		add_condition(finding, suspect, &rule->when[i], i ? " and " : "");
	add_condition(finding, suspect, &rule->critical, "; critical at ");
	for (size_t i = 0; i < ARRAY_SIZE(rule->evidence); i++)
		add_evidence(finding, suspect, rule->evidence[i]);
	if (rule->blame || rule->blame_by[0])
		(rule->blame ?: blame_greatest)(finding, suspect, rule->blame_by);
	finding_suggest(finding, verdict,
			rule->command && finding->culprits.count ? rule->command :
								   rule->command_for_all);
}

static bool is_explained(struct verdict *verdict, const struct rule *rule)
{
	for (size_t i = 0; i < ARRAY_SIZE(rule->unless) && rule->unless[i]; i++)
		if (verdict_count(verdict, rule->unless[i], NULL))
			return true;
	return false;
}

/* An id has one finding for a subject, and few in all. A warning gives way to what is critical. */
static bool find_room(struct verdict *verdict, const char *id, const char *subject, bool critical)
{
	if (verdict_count(verdict, id, subject))
		return critical && verdict_drop_warning(verdict, id, subject);
	return verdict_count(verdict, id, NULL) < SAME_FINDINGS_MAX ||
	       (critical && verdict_drop_warning(verdict, id, NULL));
}

static void try_rule(struct verdict *verdict, const struct rule *rule)
{
	const struct counter *measure = &counter_catalog[rule->when[0].counter];
	autofree const void **rows = counter_rows_by(verdict->figures, measure);
	struct suspect suspect = { verdict, measure->group };

	for (size_t i = 0; (suspect.row = rows[i]) && holds(&suspect, &rule->when[0]); i++) {
		const char *subject = row_key_label(suspect.group, suspect.row);

		if (suspect.group == COUNTERS_process && process_is_sampler(suspect.row))
			continue;
		if (all_hold(&suspect, rule) &&
		    find_room(verdict, rule->id, subject, is_critical(&suspect, rule)))
			report(verdict, rule, &suspect, subject);
	}
}

void judge_figures(struct verdict *verdict)
{
	for (const struct rule *rule = machine_rules; rule->id; rule++)
		if (!verdict_ignores(verdict, rule->id) && !is_explained(verdict, rule))
			try_rule(verdict, rule);
}

const char *rule_id(size_t index)
{
	return machine_rules[index].id;
}
