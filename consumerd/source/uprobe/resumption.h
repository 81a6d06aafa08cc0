/* SPDX-License-Identifier: MIT */
/*
 * Python and PHP fire function__entry each time that a generator goes on, and its arguments do not
 * say so. The interpreter's current frame does, where its layout is recognised.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_RESUMPTION_H
#define WISP_CONSUMERD_SOURCE_UPROBE_RESUMPTION_H

#include "common/elf/sites.h"
#include "consumerd/source/uprobe/steps.h"

/* If a hit at @site can tell a call from a resumption, adds the steps of a byte that does. */
bool resumption_add_steps(const struct site *site, uprobe_steps *steps);

#endif
