/* SPDX-License-Identifier: MIT */
/* The monitor's dealings with the daemon, which may come, go or hang while the monitor runs. */
#ifndef WISP_CTL_MONITOR_TRACER_H
#define WISP_CTL_MONITOR_TRACER_H

#include "common/base/json.h"
#include "common/base/text.h"

/* One request on a connection of its own, with @key set to @value unless that is NULL. */
int tracer_ask(const char *request, const char *key, const char *value, json_t **result);

/* Each session's events, losses and lag, for Prometheus. */
void tracer_add_metrics(struct text *page);

#endif
