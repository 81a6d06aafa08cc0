// SPDX-License-Identifier: MIT
/*
 * An event's name, its format file, a filter and a raw record. A recipe made from the format is
 * refused by the verifier, or its output fits its schema.
 * Covers: common/tracefs/tracepoint common/tracefs/syscall common/tracefs/tracefs
 * consumerd/source/kernel/recipe
 */
#include <sys/syscall.h>

#include "common/filter/compile.h"
#include "common/tracefs/syscall.h"
#include "common/tracefs/tracepoint.h"
#include "consumerd/source/kernel/recipe.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/copy_host.h"

static const char *format;

__typeof__(file_read) __wrap_file_read;

int __wrap_file_read(int at, const char *path, size_t limit, struct text *content)
{
	content->length = 0;
	text_add_string(content, format);
	return 0;
}

static void record(const struct kernel_event *event, struct cursor input)
{
	autofree char *expression = take_string(&input);
	autoschema struct ctf_schema *schema = schema_of_fields(event->name, &event->fields);
	autofree struct wisp_filter *filter = NULL;
	autofree struct wisp_recipe *recipe = NULL;
	autofree kernel_fields operands = {};
	struct wisp_fetch_needs needs;

	if (filter_compile(expression, NULL, 0, &filter) ||
	    refused(recipe_find_operands(event, filter, &operands)))
		free(steal(filter));
	recipe = recipe_make(event, 0, &(kernel_fields){}, filter, &operands);
	if (!wisp_recipe_verify(recipe, recipe->size, &needs))
		run_recipe(recipe, schema, input);
}

void fuzz(struct cursor input)
{
	autofree char *name = take_string(&input), *content = take_string(&input);
	u32 slot = atoi(name) % (2U * WISP_SYSCALLS);
	autoevent struct kernel_event event = {};
	int error = 0;

	format = content;
	if (strchr(name, ':'))
		error = tracepoint_describe(-1, name, &event);
	else if (syscall_manual_name(slot))
		error = syscall_describe(-1, slot, WISP_SITE_SYSCALL_ENTRY, true, &event);
	if (!refused(error) && event.name)
		record(&event, input);
}
