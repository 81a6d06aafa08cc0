/* SPDX-License-Identifier: MIT */
/*
 * The few shapes that text in /proc and /sys has. Scanning cuts the text in place. Each function
 * takes NULL for a file that could not be read, and what is missing comes out as unknown.
 */
#ifndef WISP_MONITOR_SAMPLER_SCAN_H
#define WISP_MONITOR_SAMPLER_SCAN_H

#include "monitor/sampler/sample.h"

/* These three move @at past what they give. The last two never leave the line. */
char *scan_line(char **at); /* NULL at the end */
char *scan_word(char **at); /* "" at the end */
/* Decimal, or hexadecimal after 0x. "max", "unlimited" and -1 are INFINITY. */
double scan_number(char **at);
void scan_skip(char **at, int words);

/* The number after @key at the start of some line. It leaves @text whole. */
double scan_after(const char *text, const char *key);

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
