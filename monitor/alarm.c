// SPDX-License-Identifier: MIT
/* The monitor's thresholds. Each fires once it has held long enough, and must then clear. */
#include "monitor/monitor.h"
#include "monitor/check/diagnosis.h"
#include "monitor/rows.h"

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

static VECTOR(struct alarm) alarms;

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
		return diagnosis_check_id(text, false);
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

static int open_alarms(struct monitor *monitor, int *fd)
{
	int error = 0;

	for (const char **text = monitor->options.alarms; !error && *text; text++) {
		struct alarm *alarm = vector_add(&alarms);

		error = parse_alarm(*text, alarm);
		monitor->wanted.groups |=
			alarm->counter ? 1u << alarm->counter->group : COUNTERS_ALL;
	}
	return error;
}

/* These two describe why the alarm is true, or give NULL. The caller frees it. */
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
	autodiagnosis struct diagnosis diagnosis = { .figures = figures, .root = -1 };

	diagnose(&diagnosis);
	vector_for_each(finding, &diagnosis.findings)
		if (string_is(finding->id, alarm->text))
			return string_copy(finding->title);
	return NULL;
}

static bool fires(struct alarm *alarm, const struct monitor *monitor)
{
	const struct counter_sample *figures = monitor->figures;
	autofree char *state = alarm->counter ? past_limit(alarm, figures) : found(alarm, figures);
	double interval = row_of(figures, sample)->interval;

	alarm->resting -= interval;
	alarm->held = state ? alarm->held + interval : 0;
	alarm->fired &= !!state;
	/* Intervals jitter, and three of one second must count as three seconds. */
	if (!state || alarm->fired || alarm->resting > 0 ||
	    (alarm->held + interval / 10) * SECOND < monitor->options.alarm_hold)
		return false;
	alarm->fired = true;
	alarm->resting = (double)monitor->options.alarm_rest / SECOND;
	complain("%s: %s fired: %s", show_local_time("%F %T", figures->wall_time).text, alarm->text,
		 state);
	return true;
}

static int try_alarms(struct monitor *monitor)
{
	bool any = false;

	vector_for_each(alarm, &alarms)
		any |= fires(alarm, monitor);
	if (any)
		monitor->options.on_alarm();
	return 0;
}

static int close_alarms(struct monitor *monitor)
{
	free(alarms.items);
	return 0;
}

const struct monitor_output alarm_output = { .open = open_alarms,
					     .take = try_alarms,
					     .close = close_alarms };
