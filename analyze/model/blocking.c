// SPDX-License-Identifier: MIT
#include "analyze/model/blocking.h"

static void on_switch(void *stacks, const struct hit *hit)
{
	struct thread *thread = thread_find(hit->analysis, hit->host, 0, hit_integer(hit, 0));

	if (thread && thread->state > STATE_RUNNABLE && thread_is_traced(thread))
		*pool_map_get(hit->pool, stacks, thread, const struct stack *) =
			stack_of(hit->analysis, hit->event, thread);
}

void blocking_listen(struct analysis *analysis, struct map *stacks)
{
	analysis_listen(analysis, stacks, HANDLE_ALL("sched_switch", on_switch, "prev_tid"));
}

struct wait_site blocking_site(const struct map *stacks, const struct interval *interval)
{
	const struct thread *thread = interval->thread;
	const struct stack **stack = map_look(stacks, thread);

	return (struct wait_site){ thread->name, stack ? *stack : NULL,
				   thread->in_call ? thread->call : NULL };
}

void wait_site_frames(struct analysis *analysis, const struct wait_site *site,
		      struct frames *frames)
{
	frames_add(frames, site->thread, FRAME_THREAD);
	stack_frames(analysis, site->stack, frames);
	if (!site->stack && site->call)
		frames_add(frames, site->call, FRAME_KERNEL);
}
