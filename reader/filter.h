/* SPDX-License-Identifier: MIT */
/* Selects events while reading: by name patterns, and by the filter language of recording. */
#ifndef WISP_READER_FILTER_H
#define WISP_READER_FILTER_H

#include "reader/trace.h"

struct event_filter;

/*
 * @patterns are globs separated by spaces. Each may have one set of alternatives, as in
 * "irq_{entry,exit}". The first that matches decides, and one that starts with ! excludes.
 */
bool names_match(const char *patterns, const char *name);

/* Converts users' comma-separated lists to such patterns. The caller frees the result. */
char *names_of_lists(const char *const *lists);

/* The first class that the trace declares and @patterns match, or NULL. */
const struct event_class *trace_find_class(const struct trace *trace, const char *patterns);

/*
 * Both fail, suggesting a similar name, if the trace declares no such event. The second also fails
 * if no such event has the field @name, unless that is NULL. A growing trace always passes.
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
