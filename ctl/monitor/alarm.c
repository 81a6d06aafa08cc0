// SPDX-License-Identifier: MIT
/* The monitor's thresholds. Each fires when it has held long enough, then not before it has
 * cleared. */
#include "ctl/monitor/monitor.h"
#include "ctl/monitor/tracer.h"
#include "monitor/check/verdict.h"
#include "monitor/rows.h"

#define DEFAULT_REST "1m"

struct alarm {
	const char *text;
	const struct counter *counter; /* NULL when the text is a finding's id */
	bool below;
	bool or_equal;
	double limit;
	double held; /* seconds */
	double resting;
	bool fired;
};

static const char **conditions;
static const char *hold_text, *rest_text, *trigger, *session;
static VECTOR(struct alarm) alarms;
static u64 hold, rest;

const struct poptOption alarm_options[] = {
	OPTION_LIST("when", 0, &conditions, "THRESHOLD|FINDING",
		    "fire on 'GROUP.COUNTER>LIMIT', or on a finding of 'wisp check'"),
	OPTION_TEXT("hold", 0, &hold_text, "DURATION", "only once it has been true for this long"),
	OPTION_TEXT("rest", 0, &rest_text, "DURATION",
		    "then not again for this long (default " DEFAULT_REST ")"),
	OPTION_TEXT("trigger", 0, &trigger, "TRIGGER", "and then fire this trigger"),
	OPTION_TEXT("snapshot", 0, &session, "SESSION", "and then take a snapshot of this session"),
	POPT_TABLEEND,
};

static int parse_limit(const char *text, enum counter_kind kind, double *limit)
{
	u64 whole;
	char *end;

	*limit = strtod(text, &end);
	if (end > text && isfinite(*limit) && (!*end || string_is(end, "%")))
		return 0;
	if ((kind == KIND_SIZE || kind == KIND_TRAFFIC) && !parse_size(text, &whole))
		*limit = whole;
	else if ((kind == KIND_SECONDS || kind == KIND_DELAY) &&
		 !parse_duration(text, SECOND, &whole))
		*limit = (double)whole / SECOND;
	else
		return fail(-EINVAL,
			    "'%s' is not a limit for that counter; write a number, a size like "
			    "512M or a time like 20ms",
			    text);
	return 0;
}

static int parse_alarm(const char *text, struct alarm *alarm)
{
	const char *sign = strpbrk(text, "<>");
	autofree char *name = strndup(text, strcspn(text, " <>"));

	alarm->text = text;
	if (!sign && !strchr(text, '.'))
		return verdict_check_id(text, false);
	if (!sign)
		return fail(-EINVAL, "'%s' compares nothing; write it like 'cpu.busy>90'", text);
	alarm->counter = counter_find(name);
	if (!alarm->counter)
		return -EINVAL;
	alarm->below = *sign++ == '<';
	alarm->or_equal = *sign == '=';
	sign += alarm->or_equal;
	return parse_limit(sign + strspn(sign, " "), alarm->counter->kind, &alarm->limit);
}

/* A misspelt name should not wait for the trouble to be found out. */
static int check_actions(void)
{
	json_auto_t *status = NULL, *list = NULL;
	int error = session ? tracer_ask("status", "session", session, &status) : 0;
	json_t *known;
	size_t index;

	if (error == -ENOTCONN ||
	    (status && !string_is(json_get_string(status, "mode"), "snapshot")))
		return fail(-ENOENT,
			    "'%s' is not a flight recorder; make one with 'wisp create --snapshot'",
			    session);
	if (error || !trigger)
		return error;
	tracer_ask("list-triggers", NULL, NULL, &list);
	json_array_foreach(json_object_get(list, "triggers"), index, known)
		if (string_is(json_get_string(known, "name"), trigger))
			return 0;
	return fail(-ENOENT,
		    "there is no trigger '%s'; make it with 'wisp add-trigger --condition manual'",
		    trigger);
}

static int open_alarms(struct monitor *monitor, int *fd)
{
	int error;

	if (!conditions && (hold_text || rest_text || trigger || session))
		return fail(-EINVAL, "--hold, --rest, --trigger and --snapshot need a condition; "
				     "add one like --when 'cpu.busy>90'");
	if (!conditions)
		return OUTLET_UNWANTED;
	if ((trigger || session) && monitor->replaying)
		return fail(-EINVAL, "'%s' cannot act on the past; leave it or --read out",
			    trigger ?: session);
	error = parse_duration(hold_text ?: "0", SECOND, &hold);
	error = error ?: parse_duration(rest_text ?: DEFAULT_REST, SECOND, &rest);
	for (const char **text = conditions; !error && *text; text++) {
		struct alarm *alarm = vector_add(&alarms);

		error = parse_alarm(*text, alarm);
		monitor->wanted.groups |=
			alarm->counter ? 1u << alarm->counter->group : COUNTERS_ALL;
	}
	return error ?: check_actions();
}

/* These two say what is the case, or give NULL. The caller frees it. */
static char *past_limit(const struct alarm *alarm, const struct counter_sample *figures)
{
	const struct counter *counter = alarm->counter;
	autofree const void **rows = counter_rows_by(figures, counter);

	for (size_t i = 0; rows[i]; i++) {
		double figure = counter_value(rows[i], counter);
		const char *label = row_key_label(counter->group, rows[i]);

		if ((alarm->below ? figure < alarm->limit : figure > alarm->limit) ||
		    (alarm->or_equal && figure == alarm->limit))
			return string_printf("%s%s%s", counter_show(counter->kind, figure).text,
					     *label ? " for " : "", label);
	}
	return NULL;
}

static char *found(const struct alarm *alarm, const struct counter_sample *figures)
{
	autoverdict struct verdict verdict = { .figures = figures, .root = -1 };

	verdict_reach(&verdict);
	vector_for_each(finding, &verdict.findings)
		if (string_is(finding->id, alarm->text))
			return string_copy(finding->title);
	return NULL;
}

static void act(const char *request, const char *key, const char *name)
{
	int error = name ? tracer_ask(request, key, name, NULL) : 0;

	if (error == -ETIMEDOUT)
		complain("the daemon is still busy with '%s'; not waiting for it", name);
	else if (error)
		complain("%s '%s' failed: %s", request, name, failure());
}

static bool fires(struct alarm *alarm, const struct counter_sample *figures)
{
	autofree char *state = alarm->counter ? past_limit(alarm, figures) : found(alarm, figures);
	double interval = row_of(figures, sample)->interval;
	time_t seconds = figures->wall_time / SECOND;
	struct tm local;
	char stamp[32];

	alarm->resting -= interval;
	alarm->held = state ? alarm->held + interval : 0;
	alarm->fired &= !!state;
	/* Intervals jitter, and three of one second must count as three seconds. */
	if (!state || alarm->fired || alarm->resting > 0 ||
	    (alarm->held + interval / 10) * SECOND < hold)
		return false;
	alarm->fired = true;
	alarm->resting = (double)rest / SECOND;
	strftime(stamp, sizeof(stamp), "%F %T", localtime_r(&seconds, &local));
	complain("%s: %s fired: %s", stamp, alarm->text, state);
	return true;
}

static int try_alarms(struct monitor *monitor)
{
	bool any = false;

	vector_for_each(alarm, &alarms)
		any |= fires(alarm, monitor->figures);
	if (any) {
		act("fire-trigger", "name", trigger);
		act("snapshot", "session", session);
	}
	return 0;
}

static int close_alarms(struct monitor *monitor)
{
	free(alarms.items);
	return 0;
}

const struct outlet alarm_outlet = { .open = open_alarms,
				     .take = try_alarms,
				     .close = close_alarms };
