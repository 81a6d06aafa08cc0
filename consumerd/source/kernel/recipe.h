/* SPDX-License-Identifier: MIT */
/*
 * From fields to the recipe (core/recipe.h) that records them, and the schema that
 * describes that.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_RECIPE_H
#define WISP_CONSUMERD_SOURCE_KERNEL_RECIPE_H

#include "common/ctf/schema.h"
#include "common/tracefs/event.h"

/*
 * Appends the field or context that each of the filter's operands names. Gives -ENOENT if the event
 * has no such thing, in which case it does not match.
 */
int recipe_find_operands(const struct kernel_event *event, const struct wisp_filter *filter,
			 kernel_fields *operands);

/* The record holds @contexts, then the event's fields. @filter may be NULL. The caller frees it. */
struct wisp_recipe *recipe_make(const struct kernel_event *event, u16 id,
				const kernel_fields *contexts, const struct wisp_filter *filter,
				const kernel_fields *operands);

/* If both are moves, of neighbours that fit a word, makes @first do both. */
bool recipe_join_moves(struct wisp_step *first, const struct wisp_step *second);

struct ctf_schema *schema_of_fields(const char *name, const kernel_fields *fields);
struct ctf_schema *schema_of_contexts(const kernel_fields *contexts); /* NULL for none */

#endif
