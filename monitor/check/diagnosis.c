// SPDX-License-Identifier: MIT
#include "monitor/check/diagnosis.h"

#include "common/base/error.h"
#include "common/base/order.h"
#include "common/base/suggest.h"
#include "monitor/check/checks.h"

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "ok", "warning", "critical", "unknown" };

	return names[severity];
}

bool diagnosis_ignores(const struct diagnosis *diagnosis, const char *id)
{
	for (const char *const *ignored = diagnosis->ignored; ignored && *ignored; ignored++)
		if (string_is(*ignored, id))
			return true;
	return false;
}

static bool matches(const struct finding *finding, const char *id, const char *subject)
{
	return string_is(finding->id, id) && (!subject || string_is(finding->subject, subject));
}

size_t diagnosis_count(struct diagnosis *diagnosis, const char *id, const char *subject)
{
	size_t count = 0;

	vector_for_each(finding, &diagnosis->findings)
		count += matches(finding, id, subject);
	return count;
}

struct finding *diagnosis_add(struct diagnosis *diagnosis, const char *id, const char *subject)
{
	struct finding *finding = vector_add(&diagnosis->findings);

	finding->id = id;
	finding->rank = diagnosis->findings.count > 1 ? finding[-1].rank + 1 : 0;
	finding->subject = string_copy(subject);
	finding->figures = json_object();
	return finding;
}

void finding_blame(struct finding *finding, int pid, const char *name, char *detail)
{
	*vector_add(&finding->culprits) = (struct culprit){ pid, string_copy(name), detail };
}

void finding_suggest(struct finding *finding, const struct diagnosis *diagnosis,
		     const char *command)
{
	struct text line = {};

	text_printf(&line, command, finding->culprits.count ? finding->culprits.items[0].pid : 0);
	text_printf(&line, " -d %.0fs",
		    fmax(floor(row_of(diagnosis->figures, sample)->interval), 1));
	finding->command = line.bytes;
}

static int compare_findings(const void *a, const void *b)
{
	const struct finding *left = a, *right = b;

	return order_of(right->severity, left->severity) ?:
		       order_of(left->past, right->past) ?:
							   order_of(left->rank, right->rank);
}

void diagnose(struct diagnosis *diagnosis)
{
	check_log(diagnosis);
	check_figures(diagnosis);
	if (diagnosis->root >= 0)
		check_settings(diagnosis);
	vector_sort(&diagnosis->findings, compare_findings);
}

enum severity diagnosis_severity(const struct diagnosis *diagnosis)
{
	if (diagnosis->findings.count)
		return diagnosis->findings.items[0].severity;
	if (isnan(row_of(diagnosis->figures, cpu)->busy) ||
	    isnan(row_of(diagnosis->figures, memory)->size))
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

bool diagnosis_drop_warning(struct diagnosis *diagnosis, const char *id, const char *subject)
{
	for (size_t i = diagnosis->findings.count; i--;) {
		struct finding *finding = &diagnosis->findings.items[i];

		if (finding->severity != SEVERITY_WARNING || !matches(finding, id, subject))
			continue;
		finding_free(finding);
		vector_remove(&diagnosis->findings, finding);
		return true;
	}
	return false;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	vector_for_each(finding, &diagnosis->findings)
		finding_free(finding);
	vector_for_each(advice, &diagnosis->advice) {
		free(advice->problem);
		free(advice->remedy);
	}
	free(diagnosis->findings.items);
	free(diagnosis->advice.items);
}

int diagnosis_check_id(const char *id, bool or_advice)
{
	static const char *(*const lists[])(size_t) = { rule_id, log_finding_id, advice_id };
	struct suggestion suggestion = { .typed = id };
	const char *known;

	for (size_t list = 0; list < ARRAY_SIZE(lists) - !or_advice; list++) {
		for (size_t i = 0; (known = lists[list](i)); i++)
			if (suggest(&suggestion, known))
				return 0;
	}
	return fail(-EINVAL,
		    "'%s' is not a finding%s; use the word that 'wisp check' shows in brackets", id,
		    suggestion.hint);
}
