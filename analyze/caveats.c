// SPDX-License-Identifier: MIT
/* What a report says of how the trace was recorded. The user chose it, so these are no warnings. */
#include "analyze/report.h"

static bool is_needed(const struct report *report, const char *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(report->needs) && report->needs[i]; i++)
		if (names_match(report->needs[i], event))
			return true;
	return false;
}

/* Gives whether it had something to say. */
static bool say_restriction(const struct inquiry *inquiry, const struct period *period,
			    const char *event)
{
	const char *filter = NULL;
	enum share share = period_share(period, event, &filter);

	if (share == SHARE_FILTERED)
		answer_finding(inquiry->answer, "%s was recorded only where %s.", event, filter);
	else if (share == SHARE_NONE)
		answer_finding(inquiry->answer, "%s was not being recorded all of the time.",
			       event);
	else if (period->tracker && inquiry->left_out)
		answer_finding(inquiry->answer, "%s was recorded only in tracked threads.", event);
	else
		return false;
	return true;
}

static bool say_restrictions(const struct inquiry *inquiry, struct subtrace *subtrace)
{
	const struct analysis *analysis = inquiry->analysis;

	map_for_each(void, key, subtrace_events(subtrace, analysis->trace)) {
		if (!is_needed(inquiry->report, map_key(key).bytes))
			continue;
		vector_for_each(period, &subtrace->periods)
			if (analysis_meets(analysis, period) &&
			    say_restriction(inquiry, period, map_key(key).bytes))
				return true;
	}
	return false;
}

void say_caveats(const struct inquiry *inquiry)
{
	const struct analysis *analysis = inquiry->analysis;
	struct answer *answer = inquiry->answer;

	if (inquiry->left_out)
		answer_finding(
			answer,
			"Left out, as the trace does not show enough to be sure of them: %s.",
			show_count(inquiry->left_out).text);
	if (inquiry->left_out && analysis->threads.lacks_ids)
		answer_finding(answer, "Its system calls do not say whose they are; 'wisp "
				       "add-context -k -t tid -t pid' has them do so.");
	/* A page says it once, in the summary. */
	if (analysis->sights.unstored.count && (!answer->findings || !inquiry->report->needs[0]))
		answer_finding(answer, "Some CPUs' events are not stored for all of this time; "
				       "'wisp report summary' says when.");
	vector_for_each(subtrace, &analysis->sights.coverage.subtraces)
		if (say_restrictions(inquiry, *subtrace))
			return;
}

void say_if_locks_are_untold(const struct inquiry *inquiry)
{
	vector_for_each(host, &inquiry->analysis->hosts) {
		if (!host_has(*host, RECORDED_SWITCHES) || host_has(*host, RECORDED_FUTEXES))
			continue;
		answer_finding(inquiry->answer,
			       "Sleep includes waits for locks here; 'wisp record --for %s' tells "
			       "them apart.",
			       inquiry->report->name);
		return;
	}
}
