/* SPDX-License-Identifier: MIT */
/* From two readings to the figures of the interval between them: rates, shares and means. */
#ifndef WISP_MONITOR_SAMPLER_FIGURES_H
#define WISP_MONITOR_SAMPLER_FIGURES_H

#include "monitor/sampler/sample.h"

/* Leaves out idle processes, cgroups and the like, unless @every_row. The caller frees it. */
struct counter_sample *counter_figures(const struct counter_sample *before,
				       const struct counter_sample *after, bool every_row);

/* How much a total grew. A counter that started over gives NAN, not a guess. */
double counter_growth(enum counter_kind kind, double before, double after);

/* Fills in the figures of @row that follow from its others. */
void counter_derive(enum counter_group_id group, void *row);

/* Whether the group's idle rows are left out. */
bool counter_group_is_sparse(enum counter_group_id group);

#endif
