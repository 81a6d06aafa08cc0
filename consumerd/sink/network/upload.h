/* SPDX-License-Identifier: MIT */
/* One connection of a sender: it resumes where the collector says, and measures the clock. */
#ifndef WISP_CONSUMERD_SINK_NETWORK_UPLOAD_H
#define WISP_CONSUMERD_SINK_NETWORK_UPLOAD_H

#include "consumerd/sink/network/sender.h"

/* Succeeds only when the sender is released and the whole spool is acknowledged. */
int upload(struct sender *sender);

#endif
