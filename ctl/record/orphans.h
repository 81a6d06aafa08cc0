/* SPDX-License-Identifier: MIT */
/*
 * The descendants that outlive a command. wisp becomes their parent, which finds them all without
 * privileges, whatever they do to their session, user or environment.
 */
#ifndef WISP_CTL_RECORD_ORPHANS_H
#define WISP_CTL_RECORD_ORPHANS_H

#include "common/base/json.h"
#include "common/proc/process.h"

struct orphans {
	pid_list strangers; /* children that wisp had from the shell that became it */
};

/* Before wisp has a child of its own. */
void orphans_note_strangers(struct orphans *orphans);

/* After wisp has started the daemon, and before the command runs. */
void orphans_adopt(void);

/* For these two, wisp must have waited for its own children. The second gives [{"pid", "name"}]. */
bool orphans_remain(const struct orphans *orphans);
json_t *orphans_json(const struct orphans *orphans);

/* Names those of such a list, if there are any. */
void orphans_warn(const json_t *list);

#endif
