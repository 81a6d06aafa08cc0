/* SPDX-License-Identifier: MIT */
/*
 * One period of a sub-trace's coverage, as JSON: its "rules", and "track" if there is a tracker.
 * See "Coverage" in doc/trace-format.md.
 */
#ifndef WISP_CONSUMERD_SESSION_PERIOD_H
#define WISP_CONSUMERD_SESSION_PERIOD_H

#include "common/base/json.h"
#include "common/base/text.h"

/* Whether they record the same, whenever they begin. */
bool period_same(const json_t *a, const json_t *b);
/* A period that records nothing but what both do. */
json_t *period_common(const json_t *a, const json_t *b);
/* Likewise for two values of "track", of which NULL takes all. */
json_t *track_common(const json_t *a, const json_t *b);

/* Appends a word to a rule's "events". Unless @is_pattern, it matches only that name. */
void patterns_add(struct text *patterns, const char *word, bool is_pattern, bool excludes);
/* Puts @exclusions before each of @rules that ends in "*". */
void rules_narrow(json_t *rules, const char *exclusions);

#endif
