// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/count.h"

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/filter/compile.h"
#include "common/tracefs/syscall.h"
#include "core/context.h"

static bool needs_result(const struct rule *rule)
{
	return filter_tests_field(rule->filter, "ret") || string_is(rule->count->of, "ret") ||
	       strings_have(&rule->count->by, "ret");
}

bool count_takes(const struct rule *rule, const struct catalog_entry *entry)
{
	const char *call =
		entry->kind == WISP_SITE_TRACEPOINT ? "" : syscall_manual_name(entry->slot);
	enum count_role role = rule->count->role;

	/* Each of these would leave a start that waits for good. */
	if (entry->kind == WISP_SITE_SYSCALL_LATE ||
	    (role == COUNT_START && rule_is(rule, RULE_SYSCALL) &&
	     (string_is(call, "exit") || string_is(call, "exit_group"))))
		return false;
	return !rule_is(rule, RULE_SYSCALL) ||
	       (entry->kind == WISP_SITE_SYSCALL_EXIT) ==
		       (role == COUNT_END || (role == COUNT_HITS && needs_result(rule)));
}

static int refuse_name(const struct kernel_event *event, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	vector_for_each(field, &event->fields)
		suggest(&suggestion, field->name);
	return fail(-ENOENT, "%s has no field '%s'%s; 'wisp list -k --fields' shows them",
		    event->name, name, suggestion.hint);
}

static int add_context(kernel_fields *fields, int number)
{
	struct context context;

	return context_parse(wisp_context(number)->name, &context) ?:
		       kernel_context_add(fields, &context);
}

static int add_number(const struct kernel_event *event, const char *name, u32 which,
		      kernel_fields *fields, struct wisp_tally *tally)
{
	const struct kernel_field *field = kernel_field_find(&event->fields, name);

	if (!field)
		return refuse_name(event, name);
	if (field->type.shape != WISP_SHAPE_SCALAR)
		return fail(-ENOENT, "'%s' of %s is not a number; name one that is", name,
			    event->name);
	*vector_add(fields) = *field;
	tally->sizes[which] = wisp_item_size(field->type);
	tally->signs |= !!(field->type.scalar & WISP_SCALAR_SIGNED) << which;
	return 0;
}

static int add_key(const struct kernel_event *event, const struct count_spec *count,
		   const char *key, kernel_fields *fields)
{
	const struct kernel_field *field = kernel_field_find(&event->fields, key);
	int context = count_key_context(count, key, WISP_FROM_KERNEL);

	if (field && field->type.shape == WISP_SHAPE_SEQUENCE)
		return fail(-ENOENT, "'%s' of %s is a list; count by numbers and texts", key,
			    event->name);
	if (field)
		*vector_add(fields) = *field;
	if (field || context == KEY_IMPLIED)
		return 0;
	return context == KEY_MISSING ? refuse_name(event, key) : add_context(fields, context);
}

int count_fields(const struct kernel_event *event, const struct count_spec *count,
		 kernel_fields *fields, struct wisp_tally *tally)
{
	int error = 0;

	if (count->timer && !count->pair.count) {
		error = add_context(fields, WISP_CONTEXT_tid);
		tally->sizes[WISP_PAIR_FIRST] = sizeof(u32);
	}
	for (u32 i = 0; i < count->pair.count; i++)
		error = error ?: add_number(event, count->pair.items[i], i, fields, tally);
	if (count->of)
		error = error ?: add_number(event, count->of, WISP_VALUE, fields, tally);
	if (tally->signs >> WISP_VALUE)
		tally->flags |= WISP_TALLY_SIGNED;
	vector_for_each(key, &count->by)
		error = error ?: add_key(event, count, *key, fields);
	return error;
}
