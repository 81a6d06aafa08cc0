// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/kprobe.h"

#include <assert.h>

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/tracefs/kallsyms.h"
#include "consumerd/source/kernel/inlined.h"

#define RAW(member) offsetof(struct wisp_raw_kprobe, member)

static_assert(PROBE_DEPTH_MAX + 2 <= KERNEL_FIELD_STEPS_MAX, "a load, dereferences and a string");

/* Returns whether a failed read would go unseen in the field. */
static bool add_argument(kernel_fields *fields, const struct probe_argument *argument)
{
	struct wisp_type type = argument->type ? *argument->type : WISP_SCALAR_OF(WISP_X64);
	u32 size = type.shape == WISP_SHAPE_STRING ? 0 : wisp_item_size(type);
	u32 from =
		argument->source == PROBE_RETVAL ? RAW(result) : RAW(arguments[argument->source]);
	struct kernel_field *field = kernel_field_add(fields, argument->name, type);
	u32 follows = size ? argument->depth - 1 : argument->depth;

	if (size && !argument->depth) {
		kernel_step_add(field, WISP_STEP_MOVE, from, size)->add = argument->offsets[0];
		return false;
	}
	kernel_step_add(field, WISP_STEP_LOAD, from, 0);
	for (u32 i = 0; i < follows; i++)
		kernel_step_add(field, WISP_STEP_FOLLOW, 0, 0)->add = argument->offsets[i];
	kernel_step_add(field, size ? WISP_STEP_READ : WISP_STEP_READ_STRING, 0, size)->add =
		argument->offsets[follows];
	return size;
}

static int check_argument(const struct probe_argument *argument)
{
	if (argument->source >= WISP_KPROBE_ARGUMENTS)
		return fail(-EINVAL, "'arg%d' is out of a kprobe's reach; use arg0 to arg%d",
			    argument->source, WISP_KPROBE_ARGUMENTS - 1);
	if (strlen(argument->name) >= KERNEL_NAME_MAX || string_is(argument->name, "unreadable"))
		return fail(-EINVAL,
			    "'%s' cannot name a kprobe's field; pick a short name of your own",
			    argument->name);
	if (argument->depth && argument->offsets[argument->depth] &&
	    (!argument->type || argument->type->shape != WISP_SHAPE_STRING))
		return fail(
			-EINVAL,
			"'%s' adds to a number that it has loaded; write *(arg0+8), not *arg0+8",
			argument->name);
	return 0;
}

int kprobe_describe(const struct probe *probe, const char *symbol, struct kernel_event *event)
{
	const char *kind = probe_kind_name(probe->kind);
	bool may_fault = false;

	*event = (struct kernel_event){
		.name = probe->offset ? string_printf("%s:%s+%#llx", kind, symbol, probe->offset) :
					string_printf("%s:%s", kind, symbol),
		.place.kind = probe_on_return(probe) ? WISP_SITE_KRETPROBE : WISP_SITE_KPROBE,
		.place.number = probe->offset,
	};
	if (strlen(symbol) >= sizeof(event->place.name))
		return fail(-EINVAL, "'%.40s...' is too long for a kernel symbol", symbol);
	if (string_after(symbol, "0x"))
		event->place.number += strtoull(symbol, NULL, 16);
	else
		strcpy(event->place.name, symbol);

	if (!probe->has_list)
		kernel_integer_add(&event->fields, "ip", RAW(ip), WISP_X64);
	if (!probe->has_list && probe_on_return(probe))
		kernel_integer_add(&event->fields, "parent_ip", RAW(caller), WISP_X64);
	vector_for_each(argument, &probe->arguments) {
		int error = check_argument(argument);

		if (error)
			return error;
		may_fault |= add_argument(&event->fields, argument);
	}
	if (may_fault)
		kernel_step_add(kernel_field_add(&event->fields, "unreadable", WISP_SCALAR_OF(1)),
				WISP_STEP_FAULTS, 0, 0);
	return 0;
}

int kprobe_aim(const struct wisp_place *place, bool at_return, struct perf_event_attr *attributes)
{
	int type = perf_pmu_type("kprobe");
	int bit = type < 0 ? type : perf_pmu_bit("kprobe", "retprobe");

	if (bit < 0)
		return fail(-EOPNOTSUPP,
			    "'%s' cannot be probed: this kernel was built without kprobes; "
			    "'wisp list -k' shows its tracepoints",
			    place->name);
	attributes->type = type;
	attributes->config = (u64)at_return << bit;
	attributes->kprobe_func = place->name[0] ? (uintptr_t)place->name : 0;
	attributes->probe_offset = place->number;
	return 0;
}

static int explain_missing(const struct kallsyms *table, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	autofree char *evidence = NULL;

	vector_for_each(symbol, &table->symbols) {
		const char *rest = string_after(symbol->name, name);

		if (rest && *rest == '.' && kallsym_is_function(symbol))
			return fail(
				-ENOENT,
				"'%s' was inlined or cloned by the compiler; probe what is left "
				"of it, '%s', or a caller",
				name, symbol->name);
		if (symbol->code && symbol->name[0] == name[0])
			suggest(&suggestion, symbol->name);
	}
	evidence = inlined_evidence(name);
	if (evidence)
		return fail(-ENOENT,
			    "'%s' was inlined into all its callers (see %s); probe one of them",
			    name, evidence);
	return fail(-ENOENT,
		    "'%s' is unknown to this kernel%s; load its module or, if the compiler has "
		    "inlined it, "
		    "probe a caller",
		    name, suggestion.hint);
}

int kprobe_explain(const struct wisp_place *place, int error)
{
	autokallsyms struct kallsyms table = {};
	const struct kallsym *found = NULL;

	if (!place->name[0])
		return fail(error, "'%#llx' cannot be probed: give the start of an instruction",
			    place->number);
	if (kallsyms_load(&table))
		return error;
	vector_for_each(symbol, &table.symbols)
		if (string_is(symbol->name, place->name))
			found = symbol;
	if (!found)
		return explain_missing(&table, place->name);
	if (!found->code)
		return fail(error, "'%s' is data, not a function; probe one that uses it",
			    place->name);
	if (error == -EILSEQ || (place->number && error == -EINVAL))
		return fail(
			error,
			"'%s+%#llx' is not an instruction that can be probed; try another offset",
			place->name, place->number);
	if (error == -EINVAL)
		return fail(
			error,
			"'%s' is not allowed: the kernel keeps probes out of it; probe a caller",
			place->name);
	return fail(error, "cannot probe '%s': %s", place->name, strerror(-error));
}
