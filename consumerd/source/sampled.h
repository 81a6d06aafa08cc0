/* SPDX-License-Identifier: MIT */
/*
 * Most of a source whose events are the samples of a perf counter. Such a source says what a rule
 * samples, and what fields a sample has. This opens a perf event for each rule, follows the target,
 * and adds filters, contexts and stacks. Its rules belong in the kernel domain.
 */
#ifndef WISP_CONSUMERD_SOURCE_SAMPLED_H
#define WISP_CONSUMERD_SOURCE_SAMPLED_H

#include "consumerd/source/source.h"

#define SAMPLED_FIELDS_MAX 256 /* bytes */

/* What one rule samples. */
struct sampling {
	const struct perf_counter *counter;
	u64 period;
};

struct sampled_source {
	/* Reads a rule's pattern, or refuses it. */
	int (*parse)(const char *pattern, struct sampling *sampling);
	/* Returns a new schema for its one type of event. */
	struct ctf_schema *(*schema)(void);
	/* Stores a sample's fields at @to, and returns their size. A perf reader's thread calls it.
	 */
	u32 (*fields)(const struct sampling *sampling, const struct perf_sample *sample, void *to);

	u64 sample_type;    /* PERF_SAMPLE_ bits for what `fields` reads; see struct perf_sample */
	bool always_stacks; /* otherwise samples have them only if the channel has those contexts */
	const char *title;  /* as the subject of a message: "the profile" */
};

int sampled_update(struct feed *feed);
void sampled_review(struct feed *feed);
void sampled_coverage(struct feed *feed, json_t *rules);
void sampled_release(struct feed *feed);

/* The members of a source's row, but for its `kind` and `folder`. */
#define SAMPLED_SOURCE(sampled)                                                                  \
	.data = (sampled), .extra_rings = 1, .update = sampled_update, .review = sampled_review, \
	.coverage = sampled_coverage, .release = sampled_release

#endif
