// SPDX-License-Identifier: MIT
/* The source of profile:sample: stacks taken by the clock, or at every Nth event of a counter. */
#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/source/sampled.h"

#define HERTZ_MAX 10000
#define CLOCK_PERIOD_MIN 10000 /* nanoseconds; the kernel lengthens a shorter one unasked */

struct profile_fields {
	u8 counter;
	u64 period;
} __packed;

static int parse_rate(const char *text, struct sampling *sampling)
{
	u64 hertz;

	if (parse_number(text, HERTZ_MAX, &hertz) || !hertz)
		return fail(-EINVAL, "'%s' is not a rate; give 1 to %d samples a second", text,
			    HERTZ_MAX);
	*sampling = (struct sampling){ perf_counters, SECOND / hertz };
	return 0;
}

static bool is_clock(const struct perf_counter *counter)
{
	return counter->type == PERF_TYPE_SOFTWARE && (counter->config == PERF_COUNT_SW_CPU_CLOCK ||
						       counter->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* HZ, COUNTER or COUNTER:N. */
static int parse_sampling(const char *text, struct sampling *sampling)
{
	const char *colon = strchrnul(text, ':');
	autofree char *name = strndup(text, colon - text);
	int counter;
	u64 period;

	if (*text && strchr("-0123456789", *text))
		return parse_rate(text, sampling);
	counter = *text ? perf_counter_find(name) : 0;
	if (counter < 0)
		return counter;
	period = perf_counters[counter].period;
	if (*colon && (parse_number(colon + 1, INT64_MAX, &period) || !period))
		return fail(-EINVAL, "'%s' is not a period; write %s:%llu", colon + 1, name,
			    perf_counters[counter].period);
	if (is_clock(&perf_counters[counter]) && period < CLOCK_PERIOD_MIN)
		return fail(-EINVAL,
			    "'%s' is too short a period for %s; give %d nanoseconds or more",
			    colon + 1, name, CLOCK_PERIOD_MIN);
	*sampling = (struct sampling){ &perf_counters[counter], period };
	return 0;
}

static struct ctf_schema *make_schema(void)
{
	struct ctf_schema *schema = ctf_schema_new("profile:sample");
	struct ctf_field *counter = ctf_add_scalar(schema, "counter", 1);

	for (size_t i = 0; i < PERF_COUNTERS; i++)
		ctf_add_label(counter, perf_counters[i].name, i, i);
	ctf_add_scalar(schema, "period", 8);
	return schema;
}

static u32 store_fields(const struct sampling *sampling, const struct perf_sample *sample, void *to)
{
	struct profile_fields *fields = to;

	*fields = (struct profile_fields){ sampling->counter - perf_counters, sampling->period };
	return sizeof(*fields);
}

static const struct sampled_source profile = { parse_sampling, make_schema, store_fields,
					       .always_stacks = true, .title = "the profile" };

TABLE_ROW(source, profile) = { RULE_KIND(PROFILE), .folder = "profile", SAMPLED_SOURCE(&profile) };
