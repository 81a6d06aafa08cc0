/* SPDX-License-Identifier: MIT */
/*
 * Python and PHP fire function__entry each time that a generator goes on, and its arguments do not
 * say so. The interpreter's current frame does, where its layout is recognised.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_RESUMPTION_H
#define WISP_CONSUMERD_SOURCE_UPROBE_RESUMPTION_H

#include "bpf/uprobe.h"
#include "common/elf/sites.h"

/* Whether a hit at @site can tell a call from a resumption, and the step that does. */
bool resumption_step(const struct site *site, struct hit_step *step);

#endif
