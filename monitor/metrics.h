/* SPDX-License-Identifier: MIT */
/* Prometheus's text format. Totals go out as the kernel counts them; the server makes the rates. */
#ifndef WISP_MONITOR_METRICS_H
#define WISP_MONITOR_METRICS_H

#include "common/base/text.h"
#include "monitor/sampler/sample.h"

/* @figures, which may be NULL, choose the few processes that get series of their own. */
void metrics_add_counters(struct text *out, const struct counter_sample *reading,
			  const struct counter_sample *figures);

void metrics_add_typed_family(struct text *out, const char *name, const char *type,
			      const char *meaning);
/* A name that ends in _total is a counter, any other a gauge. */
void metrics_add_family(struct text *out, const char *name, const char *meaning);
/* @labels holds names and values in turn, and ends with NULL. */
void metrics_add_value(struct text *out, const char *name, const char *const labels[],
		       double value);

#endif
