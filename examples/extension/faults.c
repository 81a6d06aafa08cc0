// SPDX-License-Identifier: MIT
/*
 * A source of perf samples, as it would stand in consumerd/source/faults/: every Nth page fault,
 * with its address. `wisp record --rule faults=N` enables it.
 */
#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/source/sampled.h"

TABLE_ROW(rule_kind, faults) = { "faults", IN_DOMAIN(DOMAIN_KERNEL) };

static int parse(const char *pattern, struct sampling *sampling)
{
	*sampling = (struct sampling){ &perf_counters[perf_counter_find("page-faults")], 1 };
	if (*pattern && (parse_number(pattern, INT64_MAX, &sampling->period) || !sampling->period))
		return fail(-EINVAL, "'%s' is not a number of faults", pattern);
	return 0;
}

static struct ctf_schema *make_schema(void)
{
	struct ctf_schema *schema = ctf_schema_new("fault:page");

	ctf_add_scalar(schema, "address", WISP_X64);
	return schema;
}

static u32 store_fields(const struct sampling *sampling, const struct perf_sample *sample, void *to)
{
	*(u64 *)to = sample->address;
	return sizeof(u64);
}

static const struct sampled_source faults = { parse, make_schema, store_fields, PERF_SAMPLE_ADDR,
					      .title = "the record of faults" };

TABLE_ROW(source, faults) = { &rule_kind_faults_row, .folder = "faults", SAMPLED_SOURCE(&faults) };
