// SPDX-License-Identifier: MIT
/*
 * The source of events that programs write themselves, through libwisp. It publishes each channel's
 * rules in a slot (slot.h), finds the ring files that programs then create (discover.h), and has
 * them drained (ring_file.h). review.h and untraced.h explain events that never came.
 */
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/error.h"
#include "consumerd/session/recovery/manifest.h"
#include "consumerd/source/program/discover.h"
#include "consumerd/source/program/movers.h"
#include "consumerd/source/program/review.h"
#include "consumerd/source/program/ring_file.h"
#include "consumerd/source/program/untraced.h"

static int check_filters(const struct feed *feed)
{
	vector_for_each(rule, &feed->channel->rules) {
		autofree struct wisp_filter *filter = NULL;

		if (feed_wants(feed, *rule))
			filter_compile((*rule)->filter, NULL, 0, &filter);
		wisp_for_each_operand(operand, filter) {
			struct context context;

			if (!operand.context || (!context_parse(operand.name, &context) &&
						 context_number(&context) >= 0))
				continue;
			if (!feed_is_fallback(feed))
				return -EINVAL;
			session_note(feed->channel->session,
				     "probes that are made at run time have no $ctx.%s, and fail "
				     "the filter; they have vpid, vtid, vuid and vgid",
				     operand.name);
		}
	}
	return 0;
}

static int mask_of_contexts(const struct feed *feed, u64 *mask)
{
	*mask = 0;
	vector_for_each(context, &feed->channel->contexts) {
		int number = context_number(*context);

		if (number >= 0)
			*mask |= 1ULL << number;
		else if (!feed_is_fallback(feed))
			return number;
	}
	return 0;
}

/* A probe serves the highest slot first, and must record an event before a trigger acts on it. */
static int take_slot(struct feed *feed)
{
	const struct channel *channel = feed->channel;
	struct slot *slot = NULL;

	for (struct slot *each = slots; each < slots + WISP_SLOTS; each++)
		if (!each->feed && !(slot && channel->session->mode == MODE_COUNT))
			slot = each;
	if (!slot)
		return fail(-E2BIG,
			    "there are already %d user channels, the limit; destroy a session",
			    WISP_SLOTS);
	slot->feed = feed;
	slot->published = (struct wisp_shm_channel){ .scope = feed->target->scope,
						     .block_ns = channel->blocking_timeout_ns,
						     .counts = !!channel->counting,
						     .geometry = channel->geometry,
						     .cycles = channel->session->clock.cycles };
	if (target_is_attached(feed->target))
		slot_attach(slot, feed->target->pid);
	slot_renew_serial(slot);
	users_take_losses(slot - slots);
	feed->state = slot;
	return 0;
}

static int begin_version(struct slot *slot)
{
	int error;

	vector_for_each(version, &slot->versions)
		if (version->serial == slot->published.serial)
			return 0;
	error = slot_store_manifest(slot) ?: ring_file_make(&slot->published);
	if (error) {
		manifest_remove(slot->published.serial);
		return error;
	}
	*vector_add(&slot->versions) = slot->published;
	discover(slot);
	return 0;
}

static int update(struct feed *feed)
{
	struct slot *slot;
	u64 contexts;
	int error = mask_of_contexts(feed, &contexts) ?: check_filters(feed);

	if (!error && !feed->state)
		error = take_slot(feed);
	if (error)
		return error;
	slot = feed->state;
	if (slot->published.contexts != contexts) {
		slot->published.contexts = contexts;
		slot_renew_serial(slot);
	}
	slot->published.run_time_only = feed_is_fallback(feed);
	if (channel_running(feed->channel)) {
		if (feed->target->cgroup && !slot->movers)
			slot->movers = movers_start(slot);
		error = begin_version(slot);
	} else {
		movers_stop(steal(slot->movers));
		untraced_stop(slot->untraced);
	}
	/* Programs need not hear of a channel that has never run. */
	if (!error && slot->versions.count)
		error = slots_publish();
	if (!error && !slot->untraced && channel_running(feed->channel) &&
	    !target_is_host(&feed->target->spec) && !feed_is_fallback(feed))
		slot->untraced = untraced_start(feed);
	return error;
}

/* Such a program does not know which events are wanted, so it cannot count them as lost. */
static void note_unread_rules(struct session *session, int error)
{
	session_note(session,
		     "a program could not read the rules, so its events may be missing: %s",
		     strerror(error));
	if (session->output)
		session->output->incomplete = true;
}

static void flush(struct feed *feed)
{
	struct slot *slot = feed->state;
	struct program_losses losses;
	struct statvfs shm;
	u64 now;

	if (!slot || !slot->versions.count)
		return;
	untraced_flush(slot->untraced);
	discover(slot);
	if (!slot->files.count)
		return;
	losses = users_take_losses(slot - slots);
	for (struct slot *each = slots; losses.rules_error && each < slots + WISP_SLOTS; each++)
		if (each->versions.count)
			note_unread_rules(each->feed->channel->session, losses.rules_error);
	if (!geteuid() && !statvfs(WISP_SHM_ROOT, &shm) && !shm.f_bavail)
		session_note(feed->channel->session,
			     WISP_SHM_ROOT " is full, so a user's first program may go unrecorded");
	if (!losses.sum.lost)
		return;
	now = session_now(feed->channel->session);
	buffer_lose_between(slot->files.items[0]->buffer, BUFFER_EVERY_CPU, losses.sum.lost,
			    ~losses.sum.not_first < now ? ~losses.sum.not_first : 0,
			    min(losses.sum.last, now));
	session_note(feed->channel->session, "programs lost events: %s",
		     session_set_loss(feed->channel->session, LOSS_PROGRAM, losses.sum.error));
}

static void coverage(struct feed *feed, json_t *rules)
{
	vector_for_each(rule, &feed->channel->rules)
		if (feed_wants(feed, *rule))
			coverage_add_rule(rules, *rule);
}

static void release(struct feed *feed)
{
	struct slot *slot = feed->state, ended;

	if (!slot)
		return;
	movers_stop(steal(slot->movers));
	untraced_free(steal(slot->untraced));
	slot->misses_files = false;
	flush(feed);
	if (slot->misses_files && feed->channel->session->output)
		feed->channel->session->output->incomplete = true;
	/* Closing a file lets the daemon discover others, but none must be this slot's. */
	ended = *slot;
	*slot = (struct slot){};
	slot_renew_serial(slot);
	vector_for_each(file, &ended.files)
		ring_file_close(*file, true);
	vector_for_each(version, &ended.versions)
		manifest_remove(version->serial);
	free(ended.files.items);
	free(ended.versions.items);
	free(ended.family.items);
	slots_publish();
	discover_prune();
	slots_remove_strays();
}

TABLE_ROW(source, program) = {
	.name = "program",
	.update = update,
	.flush = flush,
	.review = review_rules,
	.coverage = coverage,
	.folder = COVERAGE_PROGRAMS,
	.release = release,
	.start_up = slots_open,
	.shut_down = slots_close,
};
