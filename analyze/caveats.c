// SPDX-License-Identifier: MIT
/*
 * Adds notes to a report on how the recording's filters, trackers and pauses limit it. The user
 * chose those, so the notes are findings, not warnings.
 */
#include "analyze/report.h"

static bool is_needed(const struct report *report, const char *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(report->needs) && report->needs[i]; i++)
		if (names_match(report->needs[i], event))
			return true;
	return false;
}

/* Returns whether it added a note. */
static bool emit_restriction(const struct report_run *run, const struct period *period,
			     const char *event)
{
	const char *filter = NULL;
	enum share share = period_share(period, event, &filter);

	if (share == SHARE_FILTERED)
		answer_finding(run->answer, "%s was recorded only where %s.", event, filter);
	else if (share == SHARE_NONE)
		answer_finding(run->answer, "%s was not being recorded all of the time.", event);
	else if (period->tracker && run->left_out)
		answer_finding(run->answer, "%s was recorded only in tracked threads.", event);
	else
		return false;
	return true;
}

static bool emit_restrictions(const struct report_run *run, struct subtrace *subtrace)
{
	const struct analysis *analysis = run->analysis;

	map_for_each(void, key, subtrace_events(subtrace, analysis->trace)) {
		if (!is_needed(run->report, map_key(key).bytes))
			continue;
		vector_for_each(period, &subtrace->periods)
			if (analysis_meets(analysis, period) &&
			    emit_restriction(run, period, map_key(key).bytes))
				return true;
	}
	return false;
}

void emit_caveats(const struct report_run *run)
{
	const struct analysis *analysis = run->analysis;
	struct answer *answer = run->answer;

	if (run->left_out)
		answer_finding(
			answer,
			"Left out, as the trace does not show enough to be sure of them: %s.",
			show_count(run->left_out).text);
	if (run->left_out && analysis->threads.lacks_ids)
		answer_finding(answer, "Its system calls do not say whose they are; 'wisp "
				       "add-context -k -t tid -t pid' has them do so.");
	/* An HTML page has this note only once, in the summary. */
	if (analysis->hole_queue.unstored.count && (!answer->findings || !run->report->needs[0]))
		answer_finding(answer, "Some CPUs' events are not stored for all of this time; "
				       "'wisp report summary' says when.");
	vector_for_each(subtrace, &analysis->hole_queue.coverage.subtraces)
		if (emit_restrictions(run, *subtrace))
			return;
}

void emit_futex_caveat(const struct report_run *run)
{
	vector_for_each(host, &run->analysis->hosts) {
		if (!host_has(*host, RECORDED_SWITCHES) || host_has(*host, RECORDED_FUTEXES))
			continue;
		answer_finding(run->answer,
			       "Sleep includes waits for locks here; 'wisp record --for %s' tells "
			       "them apart.",
			       run->report->name);
		return;
	}
}
