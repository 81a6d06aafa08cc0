// SPDX-License-Identifier: MIT
/*
 * A source, as it would stand in consumerd/source/heartbeat/: an event at a steady rate, which
 * shows when the daemon was held up.
 */
#include "consumerd/source/source.h"

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/control/loop.h"
#include "core/cycles.h"

#define BEAT_ID 0

struct heart {
	struct buffer *buffer;
	struct watch *timer;
	u64 period;
};

TABLE_ROW(rule_kind, heartbeat) = { "heartbeat", IN_DOMAIN(DOMAIN_COUNTERS), PRIVILEGE_ANY_CLIENT };

static void beat(void *opaque)
{
	struct feed *feed = opaque;
	struct heart *heart = feed->state;

	buffer_write(heart->buffer, 0, BEAT_ID, wisp_now(feed->channel->session->clock.cycles),
		     &heart->period, sizeof(heart->period));
}

/* One ring, in a sub-trace of its own, with one type of event. */
static int make_buffer(struct heart *heart, struct channel *channel)
{
	struct buffer_spec spec = { "heartbeat", "heartbeat", channel->geometry };
	struct ctf_schema *schema;
	int error;

	spec.geometry.cpus = 1;
	error = buffer_create(channel, &spec, &heart->buffer);
	if (error)
		return error;
	schema = ctf_schema_new("heartbeat:beat");
	ctf_add_scalar(schema, "period_ns", sizeof(heart->period));
	return buffer_declare(heart->buffer, BEAT_ID, schema);
}

static int update(struct feed *feed)
{
	struct heart *heart = feed->state = feed->state ?: zalloc(sizeof(*heart));
	int error = 0;

	loop_remove(steal(heart->timer));
	heart->period = 0;
	vector_for_each(rule, &feed->channel->rules)
		if (!error && feed_wants(feed, *rule))
			error = parse_duration((*rule)->pattern, MILLISECOND, &heart->period);
	if (error || !heart->period || !channel_running(feed->channel))
		return error;
	error = heart->buffer ? 0 : make_buffer(heart, feed->channel);
	if (error)
		return error;
	heart->timer = loop_timer(beat, feed);
	loop_set_timer(heart->timer, heart->period, heart->period);
	return 0;
}

static void release(struct feed *feed)
{
	autofree struct heart *heart = feed->state;

	if (!heart)
		return;
	loop_remove(heart->timer);
	buffer_destroy(heart->buffer);
}

TABLE_ROW(source, heartbeat) = {
	.kind = &rule_kind_heartbeat_row,
	.update = update,
	.folder = "heartbeat",
	.release = release,
};
