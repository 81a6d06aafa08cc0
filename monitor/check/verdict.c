// SPDX-License-Identifier: MIT
#include "monitor/check/verdict.h"

#include "common/base/error.h"
#include "common/base/order.h"
#include "common/base/suggest.h"
#include "monitor/check/judges.h"

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "ok", "warning", "critical", "unknown" };

	return names[severity];
}

bool verdict_ignores(const struct verdict *verdict, const char *id)
{
	for (const char *const *ignored = verdict->ignored; ignored && *ignored; ignored++)
		if (string_is(*ignored, id))
			return true;
	return false;
}

static bool matches(const struct finding *finding, const char *id, const char *subject)
{
	return string_is(finding->id, id) && (!subject || string_is(finding->subject, subject));
}

size_t verdict_count(struct verdict *verdict, const char *id, const char *subject)
{
	size_t count = 0;

	vector_for_each(finding, &verdict->findings)
		count += matches(finding, id, subject);
	return count;
}

struct finding *verdict_add(struct verdict *verdict, const char *id, const char *subject)
{
	struct finding *finding = vector_add(&verdict->findings);

	finding->id = id;
	finding->rank = verdict->findings.count > 1 ? finding[-1].rank + 1 : 0;
	finding->subject = string_copy(subject);
	finding->figures = json_object();
	return finding;
}

void finding_blame(struct finding *finding, int pid, const char *name, char *detail)
{
	*vector_add(&finding->culprits) = (struct culprit){ pid, string_copy(name), detail };
}

void finding_suggest(struct finding *finding, const struct verdict *verdict, const char *command)
{
	struct text line = {};

	text_printf(&line, command, finding->culprits.count ? finding->culprits.items[0].pid : 0);
	text_printf(&line, " -d %.0fs", fmax(floor(row_of(verdict->figures, sample)->interval), 1));
	finding->command = line.bytes;
}

static int compare_findings(const void *a, const void *b)
{
	const struct finding *left = a, *right = b;

	return order_of(right->severity, left->severity) ?:
		       order_of(left->past, right->past) ?:
							   order_of(left->rank, right->rank);
}

void verdict_reach(struct verdict *verdict)
{
	judge_log(verdict);
	judge_figures(verdict);
	if (verdict->root >= 0)
		judge_settings(verdict);
	vector_sort(&verdict->findings, compare_findings);
}

enum severity verdict_severity(const struct verdict *verdict)
{
	if (verdict->findings.count)
		return verdict->findings.items[0].severity;
	if (isnan(row_of(verdict->figures, cpu)->busy) ||
	    isnan(row_of(verdict->figures, memory)->size))
		return SEVERITY_UNKNOWN;
	return SEVERITY_NONE;
}

static void finding_free(struct finding *finding)
{
	vector_for_each(culprit, &finding->culprits) {
		free(culprit->name);
		free(culprit->detail);
	}
	free(finding->culprits.items);
	free(finding->subject);
	free(finding->title);
	free(finding->command);
	text_free(&finding->evidence);
	text_free(&finding->threshold);
	json_decref(finding->figures);
}

bool verdict_drop_warning(struct verdict *verdict, const char *id, const char *subject)
{
	for (size_t i = verdict->findings.count; i--;) {
		struct finding *finding = &verdict->findings.items[i];

		if (finding->severity != SEVERITY_WARNING || !matches(finding, id, subject))
			continue;
		finding_free(finding);
		vector_remove(&verdict->findings, finding);
		return true;
	}
	return false;
}

void verdict_free(struct verdict *verdict)
{
	vector_for_each(finding, &verdict->findings)
		finding_free(finding);
	vector_for_each(advice, &verdict->advice) {
		free(advice->problem);
		free(advice->remedy);
	}
	free(verdict->findings.items);
	free(verdict->advice.items);
}

int verdict_check_id(const char *id, bool or_advice)
{
	static const char *(*const lists[])(size_t) = { rule_id, log_finding_id, advice_id };
	struct suggestion suggestion = { .typed = id };
	const char *known;

	for (size_t list = 0; list < ARRAY_SIZE(lists) - !or_advice; list++) {
		for (size_t i = 0; (known = lists[list](i)); i++) {
			if (string_is(known, id))
				return 0;
			suggest(&suggestion, known);
		}
	}
	return fail(-EINVAL,
		    "'%s' is not a finding%s; use the word that 'wisp check' shows in brackets", id,
		    suggestion.hint);
}
