/* SPDX-License-Identifier: MIT */
/* A counters: event as readings. Its floats are figures, and its other fields say of what. */
#ifndef WISP_ANALYZE_MODEL_GAUGES_H
#define WISP_ANALYZE_MODEL_GAUGES_H

#include "analyze/model/analysis.h"

#define GAUGE_EVENTS "!counters:sample !counters:log counters:*"

/* Gives each figure that is known, as in ("disk.busy_percent", "vda", 12.5). */
void gauges_read(const struct hit *hit, void *state,
		 void (*callback)(void *state, const struct hit *hit, const char *figure,
				  const char *subject, double value));

#endif
