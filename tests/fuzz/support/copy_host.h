/* SPDX-License-Identifier: MIT */
/* Runs recipes as the module does, with an input's bytes as the raw record and as all memory. */
#ifndef WISP_TESTS_FUZZ_SUPPORT_COPY_HOST_H
#define WISP_TESTS_FUZZ_SUPPORT_COPY_HOST_H

#include "common/ctf/schema.h"
#include "core/recipe.h"

/* @recipe must be sound. If there is a @schema, it must describe the output to the last byte. */
void run_recipe(const struct wisp_recipe *recipe, const struct ctf_schema *schema,
		struct cursor memory);

#endif
