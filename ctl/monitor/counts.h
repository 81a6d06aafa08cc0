/* SPDX-License-Identifier: MIT */
/* What sessions have counted at the source, as Prometheus metrics. */
#ifndef WISP_CTL_MONITOR_COUNTS_H
#define WISP_CTL_MONITOR_COUNTS_H

#include "common/base/json.h"
#include "common/base/text.h"

/* @channels is the answer to the request `counts`. */
void counts_add_metrics(struct text *page, const json_t *channels);

#endif
