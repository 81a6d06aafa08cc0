/* SPDX-License-Identifier: MIT */
/* The function that an enabled probe calls, through `emit` in its struct wisp_event. */
#ifndef WISP_UST_EMIT_H
#define WISP_UST_EMIT_H

#include <wisp/probe-abi.h>

void emit(struct wisp_event *event, const void *arguments);

#endif
