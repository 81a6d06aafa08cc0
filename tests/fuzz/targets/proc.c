// SPDX-License-Identifier: MIT
/*
 * A machine's /proc, /sys and kernel log, then what changes before the second reading. They become
 * a diagnosis, metrics and events; each event fits its schema, and the screen has only printable
 * text.
 * Covers: monitor/sampler/ monitor/check/ common/proc/scan common/proc/mounts common/proc/cgroup
 */
#include "monitor/check/screen.h"
#include "monitor/metrics.h"
#include "monitor/sampler/events.h"
#include "monitor/sampler/sampler.h"
#include "tests/fuzz/fuzz.h"

static void require_events(const struct counter_sample *figures, enum counter_group_id group)
{
	vector_for_each(row, &figures->tables[group].rows) {
		autoschema struct ctf_schema *schema = counter_event_schema(group);
		autotext struct text record = {};
		struct cursor rest;

		counter_event_append(&record, group, *row);
		rest = cursor_over(record.bytes, record.length);
		ctf_schema_skip(schema, &rest);
		require(!rest.failed && !rest.left);
	}
}

static void require_diagnosis(const struct counter_sample *figures, int root)
{
	autodiagnosis struct diagnosis diagnosis = { figures, root };
	struct screen screen = { .every_device = true };
	json_auto_t *json = NULL;

	diagnose(&diagnosis);
	json = diagnosis_json(&diagnosis);
	screen_add_diagnosis(&screen, &diagnosis);
	require(json && !strpbrk(text_string(&screen.text), "\a\b\r\033"));
	text_free(&screen.text);
}

void fuzz(struct cursor input)
{
	u8 way = cursor_get(&input, u8);
	struct counter_options options = { fuzz_folder, COUNTERS_ALL, way & 1, way & 2 };
	autosampler struct counter_sampler *sampler = NULL;
	autosample struct counter_sample *figures = NULL;
	autotext struct text metrics = {};

	take_files(&input);
	if (refused(counter_sampler_open(&options, &sampler)))
		return;
	take_files(&input);
	figures = counter_sampler_next(sampler);
	require_diagnosis(figures, counter_sampler_root(sampler));
	metrics_add_counters(&metrics, counter_sampler_reading(sampler), figures);
	for (enum counter_group_id group = 0; group < COUNTER_GROUP_COUNT; group++)
		require_events(figures, group);
}
