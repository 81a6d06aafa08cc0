/* SPDX-License-Identifier: MIT */
/* Reads the tables of /proc and /sys into counters. What a file lacks stays unknown. */
#ifndef WISP_MONITOR_SAMPLER_KEYS_H
#define WISP_MONITOR_SAMPLER_KEYS_H

#include "common/proc/scan.h"
#include "monitor/sampler/sample.h"

/* A list ends with a NULL key. Keys for the same counter add up; one may end with '*'. */
struct scan_key {
	const char *key;
	enum counter_id counter;
	double scale; /* 0 is 1 */
};

/* Values go into @row, or else into the one row of each counter's group in @sample. */
struct scan_target {
	struct counter_sample *sample;
	void *row;
};

double *scan_place(struct scan_target target, enum counter_id counter);

/* Lines of "key value", as in /proc/vmstat. */
void scan_keys(char *text, const struct scan_key *keys, struct scan_target target);
/* Pairs of lines "Tcp: A B" and "Tcp: 1 2", as in /proc/net/snmp. A key is "Tcp:A". */
void scan_headed(char *text, const struct scan_key *keys, struct scan_target target);
/* One line of numbers, in the order of @keys. Those with no counter are passed over. */
void scan_columns(char *text, const struct scan_key *keys, struct scan_target target);

#endif
