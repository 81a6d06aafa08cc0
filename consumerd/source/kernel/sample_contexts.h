/* SPDX-License-Identifier: MIT */
/* The contexts of kernel events that come from perf's samples, with or without BPF. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_SAMPLE_CONTEXTS_H
#define WISP_CONSUMERD_SOURCE_KERNEL_SAMPLE_CONTEXTS_H

#include "common/tracefs/event.h"
#include "consumerd/capture/evlist.h"

struct sample_contexts {
	bool user_stack;
	/*
	 * A bit for each of perf_counters. Each CPU's events are then one group, which every sample
	 * reads: a leader, the counters in order, then any others.
	 */
	u32 counters;
	struct evsel *evsels; /* of those; the owner frees it, after closing the evlist */
};

struct sample_contexts sample_contexts_of(const kernel_fields *contexts);
void sample_contexts_ask(const struct sample_contexts *asked, struct perf_event_attr *attributes);
int sample_contexts_add_counters(struct sample_contexts *asked, struct evlist *evlist,
				 const struct evsel *leader);

static inline u64 sample_count(const struct sample_contexts *asked,
			       const struct perf_sample *sample, enum wisp_fact counter)
{
	return sample->counts[__builtin_popcount(asked->counters
						 << (31 - (counter - WISP_FACT_COUNTER)))];
}

#endif
