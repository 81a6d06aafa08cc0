// SPDX-License-Identifier: MIT
#include "common/model/context.h"

#include "common/base/error.h"
#include "common/base/text.h"

int context_parse(const char *name, struct context *context)
{
	const char *of_cpu, *counter;
	int found;

	*context = (struct context){ .number = -1 };
	if (strlen(name) >= sizeof(context->name))
		return fail(-EINVAL, "'%.40s...' is not a context", name);
	for (char *at = strcpy(context->name, name); (at = strpbrk(at, "-:"));)
		*at = '_';
	context->number = wisp_context_lookup(context->name, -1U);
	of_cpu = string_after(context->name, "perf_cpu_");
	counter = of_cpu ?: string_after(context->name, "perf_thread_");
	found = counter ? perf_counter_find(counter) : 0;
	context->counter = counter && found >= 0 ? &perf_counters[found] : NULL;
	context->per_cpu = of_cpu;
	return min(found, 0);
}
