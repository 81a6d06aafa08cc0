/* SPDX-License-Identifier: MIT */
/*
 * Hands a uprobe's filters to its BPF program, so that a hit which no rule wants takes no room in
 * the ring. The recorder runs them again on the rest. So a filter that does not fit, or that BPF
 * cannot decide, costs only time.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_FILTERS_H
#define WISP_CONSUMERD_SOURCE_UPROBE_FILTERS_H

#include "consumerd/capture/recorder.h"
#include "consumerd/source/uprobe/program.h"

/* @filters are bound to @schema, and replace those that the event @id had. */
void uprobe_filters_publish(struct uprobe_program *program, u16 id,
			    const struct recorder_filters *filters,
			    const struct ctf_schema *schema);

#endif
