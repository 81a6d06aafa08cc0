// SPDX-License-Identifier: MIT
/*
 * What -e takes, then memory. A kprobe becomes a sound recipe, whose output fits its schema.
 * Covers: common/model/probe
 */
#include "consumerd/source/kernel/kprobe.h"
#include "consumerd/source/kernel/recipe.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/copy_host.h"

void fuzz(struct cursor input)
{
	autofree char *text = take_string(&input);
	autofree struct wisp_recipe *recipe = NULL;
	autoschema struct ctf_schema *schema = NULL;
	autoevent struct kernel_event event = {};
	autoprobe struct probe probe;

	if (refused(probe_parse(text, &probe)))
		return;
	require(*probe.symbol && probe.arguments.count <= PROBE_ARGUMENTS_MAX);
	vector_for_each(argument, &probe.arguments)
		require(*argument->name && argument->depth <= PROBE_DEPTH_MAX);
	if (!probe_in_kernel(&probe) || refused(kprobe_describe(&probe, probe.symbol, &event)))
		return;
	recipe = recipe_make(&event, 0, &(kernel_fields){}, NULL, NULL);
	schema = schema_of_fields(event.name, &event.fields);
	require(!ctf_schema_check(schema));
	run_recipe(recipe, schema, input);
}
