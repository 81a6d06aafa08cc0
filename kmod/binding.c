// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/rculist.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/emit.h"
#include "kmod/syscall.h"

/* Whether the steps only move fields, but for what the fast path does at such a site. */
static bool is_simple(const struct wisp_step *step, enum wisp_site_kind site)
{
	u32 paths = site == WISP_SITE_SYSCALL_ENTRY ? WISP_FAST_PATHS_MAX : 0;

	for (; step->kind != WISP_STEP_END; step++) {
		if (step->kind == WISP_STEP_MOVE)
			continue;
		if (step->kind == WISP_STEP_FACT)
			return site == WISP_SITE_TRACEPOINT && step->from == WISP_FACT_INTERRUPT &&
			       step->size == sizeof(u8) && step[1].kind == WISP_STEP_END;
		if (!paths-- || step++->kind != WISP_STEP_LOAD ||
		    step->kind != WISP_STEP_READ_STRING || step->add || step->limit || step->flags)
			return false;
	}
	return true;
}

static void update_fast_path(struct wisp_site *site)
{
	const struct wisp_binding *first =
		hlist_entry_safe(site->bindings.first, struct wisp_binding, at_site);
	bool fast = first && !first->at_site.next && site->raw_size && !first->channel->gate &&
		    first->channel->cycles && !first->filtered && !first->recipe.tally.role &&
		    is_simple(first->recipe.steps, site->place.kind);

	smp_store_release(&site->fast, fast ? first : NULL);
}

void wisp_update_fast_paths(struct wisp_kernel_channel *channel)
{
	struct wisp_binding *binding;

	list_for_each_entry(binding, &channel->bindings, in_channel)
		update_fast_path(binding->site);
}

#define TASK_MOVE(member, skipped, bytes)                                              \
	((struct wisp_step){ WISP_STEP_MOVE, .size = bytes,                            \
			     .from = offsetof(struct task_struct, member) + (skipped), \
			     .mask = ~0ULL })

static void split_off_task_moves(struct wisp_binding *binding)
{
	struct wisp_step *move = binding->task_moves, *end = move + WISP_TASK_MOVES_MAX;
	const struct wisp_step *step = binding->recipe.steps;

	for (; move < end; step++) {
		bool id = step->kind == WISP_STEP_FACT && step->size == sizeof(pid_t);

		if (id && step->from == WISP_FACT_PID) {
			*move++ = TASK_MOVE(tgid, 0, sizeof(pid_t));
		} else if (id && step->from == WISP_FACT_TID) {
			*move++ = TASK_MOVE(pid, 0, sizeof(pid_t));
		} else if (step->kind == WISP_STEP_PROCNAME && move + 1 < end) {
			*move++ = TASK_MOVE(comm, 0, sizeof(u64));
			*move++ = TASK_MOVE(comm, sizeof(u64), sizeof(u64));
		} else {
			break;
		}
	}
	move->kind = WISP_STEP_END;
	binding->other_steps = step;
}

/* Computes in advance what each hit would need. */
static void prepare(struct wisp_binding *binding)
{
	const struct wisp_geometry *shape = &binding->channel->shape;
	u32 longest = binding->needs.varies ? WISP_OUTPUT_MAX : binding->needs.output;

	binding->cpus = binding->channel->cpus;
	binding->subbuf_mask = wisp_subbuf_size(shape) - 1;
	binding->last_start = wisp_subbuf_size(shape) - sizeof(struct wisp_long_header) - longest -
			      WISP_RING_SLACK;
	binding->filtered = wisp_recipe_filter(&binding->recipe);
	for (const struct wisp_step *step = binding->recipe.steps; step->kind != WISP_STEP_END;
	     step++)
		binding->ends_with_fact = step->kind == WISP_STEP_FACT;
	split_off_task_moves(binding);
}

void *wisp_recipe_from_user(u64 recipe, u64 size, size_t offset, struct wisp_fetch_needs *needs)
{
	void *block;
	int error;

	if (size < sizeof(struct wisp_recipe) || size > WISP_RECIPE_MAX)
		return ERR_PTR(-EINVAL);
	block = kvzalloc(offset + size, GFP_KERNEL);
	if (!block)
		return ERR_PTR(-ENOMEM);
	error = copy_from_user(block + offset, u64_to_user_ptr(recipe), size) ?
			-EFAULT :
			wisp_recipe_verify(block + offset, size, needs);
	if (!error)
		return block;
	kvfree(block);
	return ERR_PTR(error);
}

static struct wisp_binding *binding_from_user(struct wisp_kernel_channel *channel, u64 recipe,
					      u64 size)
{
	struct wisp_fetch_needs needs;
	struct wisp_binding *binding =
		wisp_recipe_from_user(recipe, size, offsetof(struct wisp_binding, recipe), &needs);

	if (IS_ERR(binding))
		return binding;
	if (!binding->recipe.tally.role != !channel->timers) {
		kvfree(binding);
		return ERR_PTR(-EINVAL);
	}
	binding->needs = needs;
	binding->channel = channel;
	prepare(binding);
	return binding;
}

static void count_missed(struct wisp_binding *binding)
{
	struct wisp_site *site = binding->site;
	u64 missed = site->type->count_missed ? site->type->count_missed(site) : 0;

	if (missed > binding->missed && !(binding->channel->gate & WISP_GATE_STOPPED))
		binding->channel->missed += missed - binding->missed;
	binding->missed = missed;
}

void wisp_count_missed(struct wisp_kernel_channel *channel)
{
	struct wisp_binding *binding;

	list_for_each_entry(binding, &channel->bindings, in_channel)
		count_missed(binding);
}

int wisp_take_missed(struct wisp_kernel_channel *channel)
{
	int taken;

	wisp_count_missed(channel);
	taken = min_t(u64, channel->missed, INT_MAX);
	channel->missed -= taken;
	return taken;
}

bool wisp_bindings_lag(struct wisp_kernel_channel *channel)
{
	struct wisp_binding *binding;

	list_for_each_entry(binding, &channel->bindings, in_channel)
		if (binding->site->type->add_cpus)
			return true;
	return false;
}

/* For a binding that is off its site's list. */
static void forget(struct wisp_binding *binding)
{
	update_fast_path(binding->site);
	count_missed(binding);
	list_del(&binding->in_channel);
	binding->channel->binding_count--;
	wisp_site_put(binding->site);
	kvfree_rcu(binding, rcu);
}

static void attach(struct wisp_binding *binding, struct wisp_site *site)
{
	struct wisp_binding *old;

	binding->site = site;
	binding->missed = site->type->count_missed ? site->type->count_missed(site) : 0;
	list_add_tail(&binding->in_channel, &binding->channel->bindings);
	binding->channel->binding_count++;
	if (site->place.kind == WISP_SITE_SYSCALL_EXIT)
		wisp_syscall_prepare_exit(binding);
	hlist_for_each_entry(old, &site->bindings, at_site) {
		if (old->channel == binding->channel && old->recipe.id == binding->recipe.id) {
			hlist_replace_rcu(&old->at_site, &binding->at_site);
			forget(old);
			return;
		}
	}
	/* An event that is both ends one pair before it starts the next. */
	if (binding->recipe.tally.role == WISP_ROLE_START)
		hlist_add_tail_rcu(&binding->at_site, &site->bindings);
	else
		hlist_add_head_rcu(&binding->at_site, &site->bindings);
	update_fast_path(site);
}

int wisp_bind(struct wisp_kernel_channel *channel, const struct wisp_bind *request)
{
	struct wisp_binding *binding;
	struct wisp_site *site;

	if (channel->binding_count >= WISP_BINDINGS_MAX)
		return -ENOSPC;
	binding = binding_from_user(channel, request->recipe, request->size);
	if (IS_ERR(binding))
		return PTR_ERR(binding);
	site = wisp_site_get(&request->place);
	if (!IS_ERR(site) && binding->needs.input > (site->raw_size ?: WISP_RAW_MAX)) {
		wisp_site_put(site);
		site = ERR_PTR(-ERANGE);
	}
	if (IS_ERR(site)) {
		kvfree(binding);
		return PTR_ERR(site);
	}
	attach(binding, site);
	return 0;
}

static void detach(struct wisp_binding *binding)
{
	hlist_del_rcu(&binding->at_site);
	forget(binding);
}

int wisp_unbind(struct wisp_kernel_channel *channel, unsigned long id)
{
	struct wisp_binding *binding, *next;
	int error = -ENOENT;

	list_for_each_entry_safe(binding, next, &channel->bindings, in_channel) {
		if (binding->recipe.id == id) {
			detach(binding);
			error = 0;
		}
	}
	return error;
}

void wisp_unbind_all(struct wisp_kernel_channel *channel)
{
	struct wisp_binding *binding, *next;

	list_for_each_entry_safe(binding, next, &channel->bindings, in_channel)
		detach(binding);
}
