/* SPDX-License-Identifier: MIT */
/* Finds the ring files that programs make. With no user channel, it watches nothing. */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_DISCOVER_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_DISCOVER_H

#include "consumerd/source/program/slot.h"

/* Adopts what is there now of @slot's, and from then on whatever appears. */
void discover(struct slot *slot);

/* After a slot was freed. */
void discover_less(void);

#endif
