/* SPDX-License-Identifier: MIT */
/* A row of figures as an event. Its id is its group's, and its fields are the group's counters. */
#ifndef WISP_MONITOR_SAMPLER_EVENTS_H
#define WISP_MONITOR_SAMPLER_EVENTS_H

#include "common/base/text.h"
#include "common/ctf/schema.h"
#include "monitor/sampler/catalog.h"

#define COUNTERS_FOLDER "counters" /* of the sub-trace; also its domain */

/* The caller frees it. */
struct ctf_schema *counter_event_schema(enum counter_group_id group);
void counter_event_append(struct text *record, enum counter_group_id group, const void *row);

#endif
