/* SPDX-License-Identifier: MIT */
/* Reads a counters:* event as gauges. Its floats are values, and its other fields label them. */
#ifndef WISP_ANALYZE_MODEL_GAUGES_H
#define WISP_ANALYZE_MODEL_GAUGES_H

#include "analyze/model/analysis.h"

#define GAUGE_EVENTS "!counters:sample !counters:log counters:*"

/* Calls @callback for each known value, as in ("disk.busy_percent", "vda", 12.5). */
void gauges_read(const struct hit *hit, void *state,
		 void (*callback)(void *state, const struct hit *hit, const char *figure,
				  const char *subject, double value));

#endif
