/* SPDX-License-Identifier: MIT */
/*
 * Waits until a collector has received a session's trace. The daemon never blocks on a collector,
 * so the commands after which a trace must be readable poll it from here.
 */
#ifndef WISP_CTL_STREAM_DELIVERY_H
#define WISP_CTL_STREAM_DELIVERY_H

#include "ctl/command.h"

extern int delivery_no_wait;

/*
 * After @request has succeeded: waits for as long as the collector makes progress, warns of what is
 * left, and adds "unsent" to @result.
 */
void delivery_await(const char *request, const char *session, json_t *result);

/* A line for `wisp status`, if the session streams. */
void delivery_show(const json_t *session);

#endif
