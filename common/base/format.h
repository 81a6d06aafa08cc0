/* SPDX-License-Identifier: MIT */
/* Version checks for stored data: a release reads its own format and every earlier one. */
#ifndef WISP_COMMON_BASE_FORMAT_H
#define WISP_COMMON_BASE_FORMAT_H

#include "core/port.h"

/* Fails with -EPROTO if the @kind of thing at @path has a format that is past @known. */
int format_check(const char *kind, const char *path, u64 found, u64 known);

#endif
