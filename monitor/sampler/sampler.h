/* SPDX-License-Identifier: MIT */
/*
 * Reads the host's counters. Sampling never fails: what cannot be read stays unknown, and the
 * sample says why. A sampler belongs to one thread at a time.
 */
#ifndef WISP_MONITOR_SAMPLER_SAMPLER_H
#define WISP_MONITOR_SAMPLER_SAMPLER_H

#include "monitor/sampler/sample.h"

#define COUNTER_INTERVAL_MIN (100 * MILLISECOND)
#define COUNTER_INTERVAL_MAX (86400 * SECOND)

struct counter_sampler;

struct counter_options {
	const char *root; /* the folder that holds proc/, sys/ and dev/; NULL for this host */
	u32 groups;
	bool thorough;	 /* read idle processes and cgroups too, and keep their rows */
	bool recent_log; /* the first figures have the last ten minutes of the kernel's log */
};

/* Takes the first reading. */
int counter_sampler_open(const struct counter_options *options, struct counter_sampler **sampler);
void counter_sampler_close(struct counter_sampler *sampler);
DEFINE_CLEANUP(struct counter_sampler, counter_sampler_close)
#define autosampler __attribute__((cleanup(cleanup_counter_sampler_close)))

/* Takes a reading and gives the figures since the one before. The caller frees them. */
struct counter_sample *counter_sampler_next(struct counter_sampler *sampler);
/* The same, @duration after the last reading. The run queue's length is then a mean over that. */
struct counter_sample *counter_sampler_measure(struct counter_sampler *sampler, u64 duration);

/* The latest reading, valid until the next. */
const struct counter_sample *counter_sampler_reading(const struct counter_sampler *sampler);

/* A descriptor of the root folder. */
int counter_sampler_root(const struct counter_sampler *sampler);

/* "250ms", or bare seconds, within the limits above. */
int counter_interval_parse(const char *text, u64 *nanoseconds);

#endif
