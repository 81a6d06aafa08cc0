// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/sched.h>
#include <linux/slab.h>

#include "kmod/fact.h"
#include "kmod/track.h"

struct wisp_tracker {
	struct rcu_head rcu;
	/* Each thread's last verdict. One that has been reaped still runs, but has no ids left. */
	DECLARE_BITMAP(passed, WISP_TIDS_MAX);
	struct wisp_recipe recipe;
};

static struct wisp_tracker *tracker_from_user(const struct wisp_track *request)
{
	struct wisp_fetch_needs needs;
	struct wisp_tracker *tracker = wisp_recipe_from_user(
		request->recipe, request->size, offsetof(struct wisp_tracker, recipe), &needs);

	if (IS_ERR(tracker) || (!needs.input && wisp_recipe_filter(&tracker->recipe)))
		return tracker;
	kvfree(tracker);
	return ERR_PTR(-EINVAL);
}

int wisp_track(struct wisp_kernel_channel *channel, const struct wisp_track *request)
{
	struct wisp_tracker *tracker = request->size ? tracker_from_user(request) : NULL;
	struct wisp_tracker *old = channel->tracker;
	u32 gate = channel->gate & ~WISP_GATE_TRACKING;

	if (IS_ERR(tracker))
		return PTR_ERR(tracker);
	smp_store_release(&channel->tracker, tracker);
	wisp_channel_set_gate(channel, tracker ? gate | WISP_GATE_TRACKING : gate);
	if (old)
		kvfree_rcu(old, rcu);
	return 0;
}

/* The idle threads share the id 0 and root's credentials, and no tracker matches them. */
static bool passes(struct wisp_tracker *tracker, struct wisp_hit *hit, u32 tid)
{
	struct wisp_fetch fetch = { .raw = hit->scratch->raw, .host = hit };
	bool verdict;

	if (!tid || tid >= WISP_TIDS_MAX)
		return false;
	hit->subject = wisp_find_thread(tid);
	if (!hit->subject)
		return test_bit(tid, tracker->passed);
	verdict = wisp_recipe_passes(&tracker->recipe, &fetch, hit->scratch->output);
	if (verdict != test_bit(tid, tracker->passed))
		assign_bit(tid, tracker->passed, verdict);
	return verdict;
}

bool wisp_tracks(const struct wisp_binding *binding, struct wisp_scratch *scratch, const u8 *raw)
{
	struct wisp_tracker *tracker = READ_ONCE(binding->channel->tracker);
	const u16 *subjects = binding->recipe.subjects;
	struct wisp_hit hit = { binding, scratch };
	bool wanted = !tracker, asks_cause = in_task();

	/* No subject is skipped, so that the verdict on each is there when it is reaped. */
	for (int i = 0; tracker && i < WISP_SUBJECTS_MAX && subjects[i]; i++) {
		u32 tid = wisp_fetch_word(raw, subjects[i]);

		wanted |= passes(tracker, &hit, tid);
		asks_cause &= tid != current->pid;
	}
	return wanted || (asks_cause && passes(tracker, &hit, current->pid));
}
