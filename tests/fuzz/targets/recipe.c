// SPDX-License-Identifier: MIT
/*
 * A recipe, as the module gets it, then a raw record. What the verifier accepts stays inside the
 * record and the output, and gives as many bytes as the verifier said.
 * Covers: core/fetch core/recipe
 */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/copy_host.h"

void fuzz(struct cursor input)
{
	struct cursor start = input;
	size_t size = min(input.left, cursor_get(&start, u32));
	autofree struct wisp_recipe *recipe = take_bytes(&input, size);
	struct wisp_fetch_needs needs;

	if (!wisp_recipe_verify(recipe, size, &needs))
		run_recipe(recipe, NULL, input);
}
