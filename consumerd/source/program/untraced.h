/* SPDX-License-Identifier: MIT */
/*
 * Warns about the processes of `wisp record` that have wanted probes but do not record them. It
 * follows the target's processes through perf, where a working libwisp shows as a rename (see
 * system_report_present() in ust/system.h). The program source owns one watch for each such
 * channel.
 */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_UNTRACED_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_UNTRACED_H

#include "consumerd/source/source.h"

/*
 * A library reports only while its rules are published, so start after publishing them, and stop
 * before withdrawing them. Where perf is forbidden, the watch finds nothing.
 */
struct untraced_watch *untraced_start(struct feed *feed);

/* Each of these takes NULL. */
void untraced_flush(struct untraced_watch *watch);
void untraced_stop(struct untraced_watch *watch);
void untraced_free(struct untraced_watch *watch);

#endif
