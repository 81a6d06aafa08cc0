// SPDX-License-Identifier: MIT
#include "consumerd/drain/counting.h"

#include "common/base/guard.h"
#include "common/base/units.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/session.h"
#include "core/hash.h"

struct counting *counting_new(void)
{
	struct counting *counting = zalloc(sizeof(*counting));

	CDS_INIT_LIST_HEAD(&counting->tables);
	return counting;
}

void counting_free(struct counting *counting)
{
	if (!counting)
		return;
	vector_for_each(spec, &counting->specs)
		model_delete(&count_model, *spec);
	free(counting->specs.items);
	series_free(&counting->series);
	map_free(&counting->numbers);
	free(counting);
}

void counting_follow(struct channel *channel)
{
	struct counting *counting = channel->counting;
	struct buffer *table;

	if (channel_running(channel) && !counting->running)
		WRITE_ONCE(counting->started, session_now(channel->session));
	counting->running = channel_running(channel);
	cds_list_for_each_entry(table, &counting->tables, link)
		buffer_wake(table);
}

/* Two rules that count alike still count each hit twice, so each has a number of its own. */
static u32 number_of(struct counting *counting, const struct rule *rule)
{
	json_auto_t *json =
		model_write(&rule_model, rule, json_object(), AS_RESULT,
			    "kind pattern name exclusions level_min level_max filter count");
	autofree char *text = json_dumps(json, JSON_COMPACT);
	u32 *number = map_get_string(&counting->numbers, text, u32);
	GUARD(&counting->lock);

	if (!*number) {
		*vector_add(&counting->specs) = model_clone(&count_model, rule->count);
		*number = counting->specs.count;
	}
	return *number - 1;
}

struct wisp_tally counting_tally(const struct channel *channel, const struct rule *rule)
{
	const struct count_spec *count = rule->count;
	bool by_announcer = count->role == COUNT_END && strings_have(&count->by, COUNTED_ANNOUNCER);

	return (struct wisp_tally){
		.role = WISP_ROLE_COUNT + count->role,
		.flags = count->histogram * WISP_TALLY_HISTOGRAM | count->nests * WISP_TALLY_NESTS |
			 by_announcer * WISP_TALLY_ANNOUNCER |
			 (channel->session->mode == MODE_COUNT) * WISP_TALLY_AT_ONCE,
		.rule = number_of(channel->counting, rule),
		.timer = count->timer ? wisp_hash(count->timer, strlen(count->timer)) : 0,
		.least_ns = count->least_ns,
		.tick_ns = (SECOND << WISP_TICK_SHIFT) / channel->session->clock.frequency,
	};
}

const struct count_spec *counting_spec(struct counting *counting, u32 number)
{
	GUARD(&counting->lock);

	return number < counting->specs.count ? counting->specs.items[number] : NULL;
}
