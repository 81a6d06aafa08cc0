/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Following: a channel that takes only what concerns some processes, or a cgroup. */
#ifndef WISP_KMOD_FOLLOW_H
#define WISP_KMOD_FOLLOW_H

#include <linux/sched.h>

#include "kmod/channel.h"

/* These need wisp_lock. @pid is in the caller's namespace. */
int wisp_follow(struct wisp_kernel_channel *channel, unsigned long pid, bool launched);
int wisp_follow_cgroup(struct wisp_kernel_channel *channel, u64 id);
void wisp_follow_end(struct wisp_kernel_channel *channel);

int wisp_follow_init(void);
void wisp_follow_exit(void);

static inline bool wisp_in_launcher(const struct wisp_kernel_channel *channel)
{
	return current->pid == channel->launcher &&
	       (u32)current->self_exec_id == channel->launcher_execs;
}

static inline bool wisp_follows(const struct wisp_kernel_channel *channel,
				const struct wisp_recipe *recipe, const u8 *raw)
{
	if (recipe->ownerless)
		return !in_task() || current->tgid != channel->owner;
	if (!recipe->subjects[0])
		return test_bit(current->pid, channel->followed) &&
		       (recipe->launches || !wisp_in_launcher(channel));
	return wisp_recipe_concerns(recipe, raw, channel->followed) ||
	       (in_task() && test_bit(current->pid, channel->followed));
}

#endif
