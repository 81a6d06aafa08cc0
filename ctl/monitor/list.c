// SPDX-License-Identifier: MIT
#include "ctl/monitor/list.h"

#include "ctl/command.h"
#include "monitor/sampler/catalog.h"

static json_t *describe_group(enum counter_group_id group)
{
	json_t *counters = json_array();

	counter_for_each(counter, group)
		json_array_append_new(
			counters,
			json_pack("{ss sb ss ss*}", "name", counter_field_name(counter).text,
				  "label", counter_is_label(counter), "meaning", counter->meaning,
				  "metric",
				  counter_is_metric(counter) ? counter_metric_name(counter).text :
							       NULL));
	return json_pack("{ss ss so}", "name", counter_groups[group].name, "meaning",
			 counter_groups[group].meaning, "counters", counters);
}

static void print_group(enum counter_group_id group)
{
	printf("%s: %s\n", counter_groups[group].name, counter_groups[group].meaning);
	counter_for_each(counter, group)
		printf("  %-26s %s\n", counter_field_name(counter).text, counter->meaning);
}

int list_counters(u32 groups)
{
	json_auto_t *result = json_object();
	json_t *described = json_get_array(result, "groups");

	for (enum counter_group_id group = 0; group < COUNTER_GROUP_COUNT; group++) {
		if (!(groups & 1u << group))
			continue;
		if (want_json)
			json_array_append_new(described, describe_group(group));
		else
			print_group(group);
	}
	if (want_json)
		json_print(result);
	return 0;
}
