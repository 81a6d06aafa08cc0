/* SPDX-License-Identifier: MIT */
/*
 * `wisp` asks whether a session's folder is free before its daemon connects and creates it. The
 * name is reserved in between, so that two clients do not both print the same URL.
 */
#ifndef WISP_COLLECTORD_RESERVATION_H
#define WISP_COLLECTORD_RESERVATION_H

#include "collectord/collector.h"

/* @path is HOST/SESSION. False if that exists or is reserved. */
bool reservation_take(const char *path);
/* Once the folder exists. */
void reservation_end(const char *path);

#endif
