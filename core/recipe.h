/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A recipe says what one channel does with the raw records of one kernel event: which to keep,
 * and how to copy them. It is one block without pointers: this header, its steps, then a filter
 * if it has one. The steps are the event's fetch program, then one for each of the filter's
 * operands.
 */
#ifndef WISP_CORE_RECIPE_H
#define WISP_CORE_RECIPE_H

#include "core/fetch.h"
#include "core/filter.h"
#include "core/tally.h"

#define WISP_RECIPE_MAX (WISP_FILTER_BYTES_MAX + 16384)
#define WISP_SUBJECTS_MAX 2

/* How the output of an operand's program is to be read. */
struct wisp_reading {
	u16 first_step;
	u8 size;      /* of an integer, or 0 for text */
	u8 is_signed; /* 0 or 1, like the next */
	u32 counted;  /* the output starts with a u32 count of its items */
};

struct wisp_recipe {
	u32 size;
	u16 id;
	u16 step_count;

	/* These three matter to a channel that follows or tracks some tasks only. */
	u16 subjects[WISP_SUBJECTS_MAX]; /* offsets of the thread ids it is about, or 0 */
	u16 ownerless;			 /* 1 if it belongs to no task, as an interrupt does */
	u16 launches; /* 1 if it is how a command starts, and so counts before its exec */

	/* If it has a role, the fetch program gives its numbers and then a key. */
	struct wisp_tally tally;

	struct wisp_reading readings[WISP_FILTER_OPERANDS_MAX];
	struct wisp_step steps[];
};

static inline size_t wisp_recipe_steps_end(const struct wisp_recipe *recipe)
{
	return sizeof(*recipe) + recipe->step_count * sizeof(struct wisp_step);
}

static inline const struct wisp_filter *wisp_recipe_filter(const struct wisp_recipe *recipe)
{
	size_t start = wisp_recipe_steps_end(recipe);

	return start < recipe->size ? (const void *)((const u8 *)recipe + start) : NULL;
}

/* Checks @size bytes that nobody else can change. `needs->input` covers all that they read. */
int wisp_recipe_verify(const struct wisp_recipe *recipe, size_t size,
		       struct wisp_fetch_needs *needs);

/*
 * A register goes on pointing to a text in the scratch space. An operator takes two at most, and no
 * other text is looked at again. So texts go by turns to the start of that space, and to here.
 */
#define WISP_SECOND_TEXT (WISP_RAW_MAX + 2 * WISP_LIMIT_SLACK)

/*
 * Runs the filter, which must exist. @scratch is WISP_OUTPUT_MAX bytes. If it refuses, the faults
 * of its own reads stay in @fetch.
 */
bool wisp_recipe_passes(const struct wisp_recipe *recipe, struct wisp_fetch *fetch, u8 *scratch);

/* Whether the event is about a thread whose bit is set in @followed, of WISP_TIDS_MAX bits. */
#define WISP_TIDS_MAX (1U << 22)

static inline bool wisp_recipe_concerns(const struct wisp_recipe *recipe, const u8 *raw,
					const unsigned long *followed)
{
	const u32 bits = 8 * sizeof(*followed);

	for (int i = 0; i < WISP_SUBJECTS_MAX && recipe->subjects[i]; i++) {
		u32 tid;

		__builtin_memcpy(&tid, raw + recipe->subjects[i], sizeof(tid));
		if (tid < WISP_TIDS_MAX && followed[tid / bits] >> tid % bits & 1)
			return true;
	}
	return false;
}

#endif
