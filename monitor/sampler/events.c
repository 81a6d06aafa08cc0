// SPDX-License-Identifier: MIT
#include "monitor/sampler/events.h"

struct ctf_schema *counter_event_schema(enum counter_group_id group)
{
	autofree char *name = string_printf(COUNTER_EVENT_PREFIX "%s", counter_groups[group].name);
	struct ctf_schema *schema = ctf_schema_new(name);

	counter_for_each(counter, group) {
		struct counter_name field = counter_field_name(counter);

		if (counter->kind == KIND_TEXT)
			ctf_add_string(schema, field.text);
		else if (counter->kind == KIND_ID)
			ctf_add_scalar(schema, field.text, sizeof(u64));
		else
			ctf_add_scalar(schema, field.text, sizeof(double) | WISP_SCALAR_FLOAT);
	}
	return schema;
}

void counter_event_append(struct text *record, enum counter_group_id group, const void *row)
{
	counter_for_each(counter, group) {
		const char *label = counter_is_label(counter) ? counter_label(row, counter) : NULL;

		if (counter->kind == KIND_TEXT)
			text_add(record, label, strlen(label) + 1);
		else if (counter->kind == KIND_ID)
			text_add(record, &(u64){ strtoull(label, NULL, 10) }, sizeof(u64));
		else
			text_add(record, &(double){ counter_round(counter_value(row, counter)) },
				 sizeof(double));
	}
}
