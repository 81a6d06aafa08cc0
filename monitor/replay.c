// SPDX-License-Identifier: MIT
#include "monitor/replay.h"

#include "common/base/text.h"

/* Fields are found by name, so a trace with more or fewer counters than ours reads all the same. */
struct replay_class {
	bool examined;
	bool filtered;
	enum counter_group_id group;
	/* For each counter of the group. Empty for a class that is skipped. */
	VECTOR(const struct field *) fields;
};

static const struct replay_class *class_of(struct replay *replay, const struct event_class *class)
{
	const char *name = NULL;
	struct replay_class *known;
	int group;

	known = vector_reach(&replay->classes, class->index);
	if (!known->examined)
		name = string_after(class->name, COUNTER_EVENT_PREFIX);
	known->examined = true;
	group = name ? counter_group_find(name) : -1;
	if (group < 0 || !((replay->groups | COUNTERS_BIT(sample)) & 1u << group))
		return known;
	known->group = group;
	known->filtered = replay->filter && event_filter_admits(replay->filter, class);
	counter_for_each(counter, known->group)
		*vector_add(&known->fields) = class_field(class, counter_field_name(counter).text);
	return known;
}

static char *label_of(const struct event *event, const struct field *field)
{
	struct span text = event_text(event, field);

	return field_is_number(field) ? string_printf("%llu", event_integer(event, field)) :
					strndup(text.bytes, text.size);
}

static void add_row(struct counter_sample *sample, const struct replay_class *class,
		    const struct event *event)
{
	const struct field **field = class->fields.items;
	const struct counter *first = counter_first(class->group);
	char *labels[COUNTER_LABELS_MAX] = {};
	void *row;

	for (int i = 0; counter_is_label(first + i); i++)
		labels[i] = label_of(event, field[i]);
	row = counter_row_add(sample, class->group, (const char *const *)labels);
	counter_for_each(counter, class->group) {
		if (counter_is_label(counter))
			free(labels[counter - first]);
		else if (field_is_real(field[counter - first]))
			*counter_place(row, counter) = event_real(event, field[counter - first]);
	}
}

/* The events of one sample share their time. */
struct counter_sample *replay_next(struct replay *replay)
{
	struct counter_sample *whole = NULL;
	const struct event *event;

	while (!whole && (event = trace_next(replay->trace))) {
		const struct replay_class *class = class_of(replay, event->class);

		if (!class->fields.count)
			continue;
		if (!replay->open || replay->open->wall_time != event->time) {
			whole = replay->open;
			replay->open = counter_sample_new();
			replay->open->wall_time = event->time;
		}
		if (!class->filtered || event_filter_run(replay->filter, event))
			add_row(replay->open, class, event);
	}
	return whole ?: steal(replay->open);
}

void replay_free(struct replay *replay)
{
	vector_for_each(class, &replay->classes)
		free(class->fields.items);
	free(replay->classes.items);
	counter_sample_free(replay->open);
}
