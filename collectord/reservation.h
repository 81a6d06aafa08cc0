/* SPDX-License-Identifier: MIT */
/*
 * A client asks whether a folder is free before its daemon connects and makes it. For that while
 * the name is reserved, so that two who ask at once do not both tell their users the same URL.
 */
#ifndef WISP_COLLECTORD_RESERVATION_H
#define WISP_COLLECTORD_RESERVATION_H

#include "collectord/collector.h"

/* @path is HOST/SESSION. False if that exists or is reserved. */
bool reservation_take(const char *path);
/* Once the folder exists. */
void reservation_end(const char *path);

#endif
