// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/sample_contexts.h"

#include "common/base/units.h"
#include "common/model/perf_counter.h"
#include "consumerd/capture/stacks.h"

#define STACK_COPY_SIZE (16 * KIB)

struct sample_contexts sample_contexts_of(const kernel_fields *contexts)
{
	struct sample_contexts asked = { kernel_field_find(contexts, "callstack_user") };

	vector_for_each(context, contexts)
		if (context->steps->kind == WISP_STEP_FACT &&
		    context->steps->from >= WISP_FACT_COUNTER)
			asked.counters |= 1U << (context->steps->from - WISP_FACT_COUNTER);
	return asked;
}

void sample_contexts_ask(const struct sample_contexts *asked, struct perf_event_attr *attributes)
{
	if (asked->counters) {
		attributes->sample_type |= PERF_SAMPLE_READ;
		attributes->read_format = PERF_FORMAT_GROUP;
	}
	if (asked->user_stack)
		stacks_ask_copy(attributes, STACK_COPY_SIZE);
}

int sample_contexts_add_counters(struct sample_contexts *asked, struct evlist *evlist,
				 const struct evsel *leader)
{
	asked->evsels = zalloc(PERF_COUNTERS * sizeof(*asked->evsels));
	for (u32 number = 0; number < PERF_COUNTERS; number++) {
		const struct perf_counter *counter = &perf_counters[number];
		struct evsel *evsel = &asked->evsels[number];
		int error;

		*evsel = (struct evsel){ { counter->type, .config = counter->config },
					 counter->name,
					 .leader = leader,
					 .whole_host = leader->whole_host };
		error = asked->counters >> number & 1 ? evlist_add(evlist, evsel) : 0;
		if (error)
			return perf_counter_explain(counter, error);
	}
	return 0;
}
