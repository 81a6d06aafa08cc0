// SPDX-License-Identifier: MIT OR GPL-2.0
#include "core/recipe.h"
#include "core/filter_run.h"
#include "core/ring.h"

static int verify_program(const struct wisp_recipe *recipe, u32 first,
			  struct wisp_fetch_needs *needs)
{
	for (u32 last = first; last < recipe->step_count; last++)
		if (recipe->steps[last].kind == WISP_STEP_END)
			return wisp_fetch_verify(&recipe->steps[first], last + 1 - first, needs);
	return -EINVAL;
}

static int verify_filter(const struct wisp_recipe *recipe, u32 *input)
{
	const struct wisp_filter *filter = wisp_recipe_filter(recipe);

	if (!filter)
		return 0;
	if (!wisp_filter_valid(filter, recipe->size - wisp_recipe_steps_end(recipe)))
		return -EINVAL;
	for (u32 i = 0; i < filter->operand_count; i++) {
		const struct wisp_reading *reading = &recipe->readings[i];
		struct wisp_fetch_needs needs;

		if (reading->size > sizeof(u64) || reading->is_signed > 1 || reading->counted > 1 ||
		    verify_program(recipe, reading->first_step, &needs))
			return -EINVAL;
		*input = max(*input, needs.input);
	}
	return 0;
}

int wisp_recipe_verify(const struct wisp_recipe *recipe, size_t size,
		       struct wisp_fetch_needs *needs)
{
	int error;

	if (size < sizeof(*recipe) || size > WISP_RECIPE_MAX || size != recipe->size ||
	    wisp_recipe_steps_end(recipe) > size || recipe->id == WISP_LONG_HEADER ||
	    recipe->ownerless > 1 || recipe->launches > 1 || !wisp_tally_valid(&recipe->tally))
		return -EINVAL;
	error = verify_program(recipe, 0, needs);
	if (error)
		return error;
	for (int i = 0; i < WISP_SUBJECTS_MAX; i++)
		if (recipe->subjects[i])
			needs->input = max(needs->input, recipe->subjects[i] + (u32)sizeof(u32));
	return verify_filter(recipe, &needs->input);
}

_Static_assert(WISP_SECOND_TEXT + WISP_RAW_MAX + WISP_FIXED_MAX + WISP_FETCH_SLACK <=
		       WISP_OUTPUT_MAX,
	       "the second text has room too");

struct recipe_run {
	const struct wisp_recipe *recipe;
	struct wisp_fetch *fetch;
	u8 *scratch;
	u32 *next_at; /* 0 or WISP_SECOND_TEXT */
};

static enum wisp_kind read_text(const u8 *at, const u8 *end, u32 skipped, struct wisp_value *value)
{
	for (; skipped && at < end; skipped--)
		at += strnlen((const char *)at, end - at) + 1;
	if (at >= end)
		return WISP_KIND_NONE;
	value->text = (const char *)at;
	value->limit = end - at;
	return WISP_KIND_TEXT;
}

static enum wisp_kind load_operand(const void *source, u32 operand, struct wisp_value *value)
{
	const struct recipe_run *run = source;
	const struct wisp_recipe *recipe = run->recipe;
	const struct wisp_reading *reading = &recipe->readings[operand];
	u32 index = wisp_filter_operand(wisp_recipe_filter(recipe), operand)->index;
	u8 *at = run->scratch + *run->next_at, *end;
	u64 word;

	end = wisp_fetch_run(run->fetch, &recipe->steps[reading->first_step], at);
	if (!end)
		return WISP_KIND_NONE;
	at += reading->counted * sizeof(u32);
	if (index == WISP_NO_INDEX)
		index = 0;
	if (!reading->size) {
		*run->next_at ^= WISP_SECOND_TEXT;
		return read_text(at, end, index, value);
	}
	if ((index + 1LL) * reading->size > end - at)
		return WISP_KIND_NONE;
	__builtin_memcpy(&word, at + index * reading->size, sizeof(word));
	value->integer = wisp_extend(word, reading->size, reading->is_signed);
	return wisp_integer_kind(value->integer, reading->is_signed);
}

bool wisp_recipe_passes(const struct wisp_recipe *recipe, struct wisp_fetch *fetch, u8 *scratch)
{
	struct recipe_run run = { recipe, fetch, scratch, &(u32){ 0 } };
	bool passes;

	fetch->limit = scratch + WISP_OUTPUT_MAX;
	passes = wisp_filter_run(wisp_recipe_filter(recipe), load_operand, &run);
	if (passes)
		fetch->faults = 0;
	return passes;
}
