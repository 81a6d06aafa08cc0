// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/steps.h"

struct wisp_step *steps_add(uprobe_steps *steps, enum wisp_step_kind kind, u16 size, s64 add)
{
	struct wisp_step *step = vector_add(steps);

	*step = (struct wisp_step){ kind, .size = size, .add = add };
	return step;
}

s64 steps_load(uprobe_steps *steps, const struct operand *operand)
{
	struct wisp_step *load = steps_add(steps, WISP_STEP_LOAD, 0, 0);
	s64 add = operand->displacement;

	if (operand->base != REGISTER_NONE) {
		load->from = operand->base * sizeof(u64) + operand->shift / 8;
		load->mask = ~0ULL >> operand->shift;
	}
	if (operand->index != REGISTER_NONE)
		steps_add(steps, WISP_STEP_INDEX, operand->scale, 0)->from =
			operand->index * sizeof(u64);
	if (operand->in_memory) {
		steps_add(steps, WISP_STEP_FOLLOW, operand->size, add);
		add = 0;
	}
	if (operand->size == sizeof(u64) || (operand->in_memory && !operand->is_signed))
		return add;
	steps_add(steps, WISP_STEP_EXTEND, operand->size, add)->flags =
		operand->is_signed ? WISP_SIGN_EXTEND : 0;
	return 0;
}

void steps_load_length(uprobe_steps *steps, const struct operand *operand)
{
	steps_add(steps, WISP_STEP_LENGTH, 0, steps_load(steps, operand));
}

/* Each step costs a call in BPF, so the usual fields take as few as they can. */
void steps_add_number(uprobe_steps *steps, u16 size, s64 add)
{
	struct wisp_step *last = &steps->items[steps->count - 1];

	if (last->kind == WISP_STEP_EXTEND && size <= last->size) {
		add += last->add;
		steps->count--;
		last--;
	}
	if (last->kind == WISP_STEP_LOAD && last->mask == ~0ULL)
		*last = (struct wisp_step){ WISP_STEP_MOVE, .size = size, .from = last->from,
					    .add = add, .mask = ~0ULL };
	else if (last->kind == WISP_STEP_FOLLOW && last->size == size && !add)
		last->kind = WISP_STEP_READ;
	else
		steps_add(steps, WISP_STEP_VALUE, size, add);
}
