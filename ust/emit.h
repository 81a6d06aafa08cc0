/* SPDX-License-Identifier: MIT */
/* What a probe that is on calls. */
#ifndef WISP_UST_EMIT_H
#define WISP_UST_EMIT_H

#include <wisp/probe-abi.h>

void emit(struct wisp_event *event, const void *arguments);

#endif
