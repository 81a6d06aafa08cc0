// SPDX-License-Identifier: MIT
#include "analyze/model/stack.h"

#include "analyze/write/answer.h"

#define TRACER_FRAMES                                               \
	"wisp_* lttng_* perf_{trace_,tp_event,swevent_,syscall_}* " \
	"bpf_prog_* bpf_trace_run* __bpf_trace_* trace_call_bpf "   \
	"{__traceiter,trace_syscall,trace_event_raw,__event_probe,stack_trace,bpf_trace}_*"

/* A map key. `frames` has the kernel's addresses, then the user frames' names, innermost first. */
struct stack {
	u32 host;
	u16 kernel_depth;
	u16 user_depth;
	u64 frames[];
};

struct stack_fields {
	bool known;
	const struct field *kernel;
	const struct field *user;
};

struct stack_table {
	struct map all;
	struct stack *draft;
	VECTOR(struct stack_fields) by_class;
};

struct stack_table *stacks_new(struct analysis *analysis)
{
	struct stack_table *stacks = pool_alloc(&analysis->pool, sizeof(*stacks));

	stacks->draft = pool_alloc(&analysis->pool,
				   sizeof(struct stack) + 2 * STACK_DEPTH_MAX * sizeof(u64));
	pool_own_map(&analysis->pool, &stacks->all, NULL);
	return stacks;
}

/* A return address may lie just past the function that made the call. */
static u64 call_site(u64 address, u32 depth)
{
	return address - (depth && address != STACK_CUT);
}

static const struct stack *intern_draft(struct stack_table *stacks)
{
	const struct stack *stack = stacks->draft;
	size_t size = sizeof(*stack) + (stack->kernel_depth + stack->user_depth) * sizeof(u64);

	return (const void *)map_intern(&stacks->all, (struct span){ (const char *)stack, size });
}

const struct stack *stack_of(struct analysis *analysis, const struct event *event,
			     const struct thread *thread)
{
	struct stack_table *stacks = analysis->stacks;
	struct stack_fields *fields =
		pool_vector_reach(&analysis->pool, &stacks->by_class, event->class->index);
	struct stack *stack = stacks->draft;
	u64 *frame = stack->frames;

	if (!fields->known)
		*fields =
			(struct stack_fields){ true, class_lookup(event->class, "callstack_kernel"),
					       class_lookup(event->class, "callstack_user") };
	stack->host = thread->host->index;
	stack->kernel_depth = min(event_count(event, fields->kernel), STACK_DEPTH_MAX);
	for (u32 i = 0; i < stack->kernel_depth; i++)
		*frame++ = event_item(event, fields->kernel, i);
	for (u32 i = 0; i < min(event_count(event, fields->user), STACK_DEPTH_MAX); i++) {
		const char *name =
			symbols_user_name(analysis->symbols, thread,
					  call_site(event_item(event, fields->user, i), i));

		/* Collapse consecutive frames that are known only by the same file. */
		if (!i || *name != '[' || frame[-1] != (uintptr_t)name)
			*frame++ = (uintptr_t)name;
	}
	stack->user_depth = frame - stack->frames - stack->kernel_depth;
	return frame == stack->frames ? NULL : intern_draft(stacks);
}

const struct stack *stack_of_caller(struct analysis *analysis, const struct thread *thread,
				    u64 return_address)
{
	struct stack *stack = analysis->stacks->draft;

	*stack = (struct stack){ thread->host->index, .user_depth = 1 };
	stack->frames[0] = (uintptr_t)symbols_place_name(analysis->symbols, thread,
							 call_site(return_address, 1));
	return intern_draft(analysis->stacks);
}

bool stack_is_named(const struct stack *stack)
{
	return !string_after((const char *)(uintptr_t)stack->frames[0], "0x");
}

void stack_frames(struct analysis *analysis, const struct stack *stack, struct frames *frames)
{
	if (!stack)
		return;
	for (u32 i = stack->user_depth; i--;)
		frames_add(frames, (const char *)(uintptr_t)stack->frames[stack->kernel_depth + i],
			   FRAME_USER);
	for (u32 i = stack->kernel_depth; i--;) {
		const char *name = symbols_kernel_name(analysis->symbols, stack->host,
						       call_site(stack->frames[i], i));

		if (names_match(TRACER_FRAMES, name))
			break;
		frames_add(frames, name, FRAME_KERNEL);
	}
}

void stack_write(struct analysis *analysis, const struct stack *stack, struct text *out)
{
	autofree struct frames frames = {};

	stack_frames(analysis, stack, &frames);
	while (frames.count--)
		list_cell_add(out, span_of(frames.items[frames.count].name));
}
