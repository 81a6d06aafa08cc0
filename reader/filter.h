/* SPDX-License-Identifier: MIT */
/* Chooses events by name, and by the filter language that recording uses. */
#ifndef WISP_READER_FILTER_H
#define WISP_READER_FILTER_H

#include "reader/trace.h"

struct event_filter;

/*
 * @patterns stand between spaces, and each may have one choice, as in "irq_{entry,exit}". The first
 * that matches decides; one that starts with ! excludes.
 */
bool names_match(const char *patterns, const char *name);

/* Patterns for that, from lists with commas as people type them. The caller frees the result. */
char *names_of_lists(const char *const *lists);

/* The first class that the trace declares and @patterns match, or NULL. */
const struct event_class *trace_find_class(const struct trace *trace, const char *patterns);

/*
 * These fail, with the nearest name, if the trace declares no such event; the second also if none
 * of them has the field, unless that is NULL. A growing trace passes.
 */
int trace_check_event(const struct trace *trace, const char *patterns);
int trace_check_field(const struct trace *trace, const char *patterns, const char *name);

/* Either of @patterns and @expression may be NULL. If both are, so is the filter. */
int event_filter_new(const struct trace *trace, const char *patterns, const char *expression,
		     struct event_filter **filter);
void event_filter_free(struct event_filter *filter);
/* Whether any event of the class could pass. */
bool event_filter_admits(struct event_filter *filter, const struct event_class *class);
bool event_filter_run(struct event_filter *filter, const struct event *event);

static inline bool event_passes(struct event_filter *filter, const struct event *event)
{
	return !filter || event_filter_run(filter, event);
}

#endif
