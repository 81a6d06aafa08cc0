/* SPDX-License-Identifier: MIT */
/* The monitor's requests to the daemon, which may start, stop or hang while the monitor runs. */
#ifndef WISP_CTL_MONITOR_DAEMON_H
#define WISP_CTL_MONITOR_DAEMON_H

#include "common/base/text.h"

/* An alarm fires @trigger and takes a snapshot of @session. Either may be NULL. */
int daemon_check_actions(const char *trigger, const char *session);
void daemon_run_actions(const char *trigger, const char *session);

/* Each session's events, losses and lag, for Prometheus. */
void daemon_add_metrics(struct text *page);

#endif
