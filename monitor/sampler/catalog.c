// SPDX-License-Identifier: MIT
#include "monitor/sampler/catalog.h"

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/suggest.h"
#include "common/base/text.h"

const struct counter_group counter_groups[COUNTER_GROUP_COUNT] = {
#define GROUP(name, flags, meaning) { #name, meaning, flags, sizeof(struct name##_row) },
#include "monitor/sampler/catalog.def"
};

#define DESCRIBE(group, name, kind, meaning, brief)                                                \
	{                                                                                          \
		#name, meaning, COUNTERS_##group, KIND_##kind, offsetof(struct group##_row, name), \
		brief                                                                              \
	},

const struct counter counter_catalog[COUNTER_COUNT] = {
	{ .group = COUNTER_GROUP_COUNT },
#define VALUE(group, name, kind, meaning) DESCRIBE(group, name, kind, meaning, false)
#define BRIEF(group, name, kind, meaning) DESCRIBE(group, name, kind, meaning, true)
#define LABEL BRIEF
#include "monitor/sampler/catalog.def"
};

/* Counts along with enum counter_id, stepping back at each group to mark where it starts. */
enum {
	BEFORE_ALL,
#define GROUP(name, flags, meaning) FIRST_##name, BEFORE_##name = FIRST_##name - 1,
#define VALUE(group, name, kind, meaning) AT_##group##_##name,
#include "monitor/sampler/catalog.def"
};

const struct counter *counter_first(enum counter_group_id group)
{
	static const u16 first[] = {
#define GROUP(name, flags, meaning) FIRST_##name,
#include "monitor/sampler/catalog.def"
	};

	return &counter_catalog[first[group]];
}

static struct shown show_number(double number)
{
	struct shown shown;

	if (number >= 1000)
		return show_count(llround(number));
	snprintf(shown.text, sizeof(shown.text), "%.*f",
		 number >= 100 || number == floor(number) ? 0 :
		 number >= 10				  ? 1 :
							    2,
		 number);
	return shown;
}

static struct shown show_percent(double percent)
{
	struct shown shown;

	snprintf(shown.text, sizeof(shown.text), "%.*f", percent && percent < 9.95, percent);
	return shown;
}

static struct shown show_bytes(double bytes)
{
	return show_size(bytes + 0.5);
}

static struct shown show_seconds(double seconds)
{
	/* Without the nudge, a second that ran a little short would read as 1000 ms. */
	return seconds ? show_duration(seconds * SECOND * 1.0005) : (struct shown){ "0 s" };
}

static const struct {
	const char *field_suffix;
	const char *metric_suffix;
	struct shown (*show)(double figure);
	const char *unit;
} kinds[] = {
	[KIND_TEXT] = { "" },
	[KIND_ID] = { "" },
	[KIND_EVENTS] = { "_per_s", "_total", show_number, "/s" },
	[KIND_EVENTS32] = { "_per_s", "_total", show_number, "/s" },
	[KIND_TRAFFIC] = { "_bytes_per_s", "_bytes_total", show_bytes, "/s" },
	[KIND_TIME] = { "_percent", "_seconds_total", show_percent, "%" },
	[KIND_TIME32] = { "_percent", "_seconds_total", show_percent, "%" },
	[KIND_CPU_TIME] = { "_percent", "_seconds_total", show_percent, "%" },
	[KIND_COUNT] = { "", "", show_number, "" },
	[KIND_NUMBER] = { "", "", show_number, "" },
	[KIND_SIZE] = { "_bytes", "_bytes", show_bytes, "" },
	[KIND_SECONDS] = { "_seconds", "_seconds", show_seconds, "" },
	[KIND_PERCENT] = { "_percent", "", show_percent, "%" },
	[KIND_RATIO] = { "", "", show_number, "" },
	[KIND_DELAY] = { "_seconds", "", show_seconds, "" },
};

struct counter_name counter_field_name(const struct counter *counter)
{
	struct counter_name name;

	stpcpy(stpcpy(name.text, counter->name), kinds[counter->kind].field_suffix);
	return name;
}

struct counter_name counter_full_name(const struct counter *counter)
{
	struct counter_name name;

	snprintf(name.text, sizeof(name.text), "%s.%s%s", counter_groups[counter->group].name,
		 counter->name, kinds[counter->kind].field_suffix);
	return name;
}

struct counter_name counter_metric_name(const struct counter *counter)
{
	struct counter_name name;

	snprintf(name.text, sizeof(name.text), "wisp_%s_%s%s", counter_groups[counter->group].name,
		 counter->name, kinds[counter->kind].metric_suffix);
	return name;
}

struct shown counter_show(enum counter_kind kind, double figure)
{
	struct shown shown;

	if (isnan(figure) || figure < 0)
		return (struct shown){ "unknown" };
	if (figure >= 0x1p62)
		return (struct shown){ "no limit" };
	shown = kinds[kind].show(figure);
	strncat(shown.text, kinds[kind].unit, sizeof(shown.text) - strlen(shown.text) - 1);
	return shown;
}

int counter_group_find(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (int group = 0; group < COUNTER_GROUP_COUNT; group++)
		if (suggest(&suggestion, counter_groups[group].name))
			return group;
	return fail(-EINVAL, "'%s' is not a group of counters%s; 'wisp monitor --list' names them",
		    name, suggestion.hint);
}

int counter_groups_parse(const char *list, u32 *groups)
{
	autofree char *copy = string_copy(list);
	char *rest = copy, *name;

	*groups = 0;
	while ((name = strsep(&rest, ","))) {
		bool all = string_is(name, "all");
		int group = all ? 0 : counter_group_find(name);

		if (group < 0)
			return group;
		*groups |= all ? COUNTERS_ALL : 1u << group;
	}
	return 0;
}

const struct counter *counter_find(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (const struct counter *counter = counter_catalog + 1;
	     counter < counter_catalog + COUNTER_COUNT; counter++) {
		autofree char *brief =
			string_printf("%s.%s", counter_groups[counter->group].name, counter->name);

		if (!counter_is_label(counter) &&
		    (suggest(&suggestion, brief) ||
		     suggest(&suggestion, counter_full_name(counter).text)))
			return counter;
	}
	failure_set(0, "'%s' is not a counter%s; 'wisp monitor --list' names them", name,
		    suggestion.hint);
	return NULL;
}
