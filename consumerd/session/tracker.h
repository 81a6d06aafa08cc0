/* SPDX-License-Identifier: MIT */
/* Which processes a session records in one domain. An attribute without a set takes them all. */
#ifndef WISP_CONSUMERD_SESSION_TRACKER_H
#define WISP_CONSUMERD_SESSION_TRACKER_H

#include "consumerd/session/channel.h"

#define TRACKER_IDS_MAX 4096

struct trackers {
	struct filter_set sets[TRACKED_ATTRIBUTES];
	size_t count;
};

int trackers_change(struct trackers *trackers, enum domain domain,
		    const struct tracker_spec *change);

/* Appends the changes that would rebuild them. */
void trackers_describe(const struct trackers *trackers, enum domain domain, tracker_list *list);
/* The pids of the processes that now match @track, which is {ATTRIBUTE: IDS, ...}. */
json_t *track_processes(const json_t *track);

struct trackers trackers_copy(const struct trackers *trackers);
void trackers_free(struct trackers *trackers);

#endif
