/* SPDX-License-Identifier: MIT */
/* Which processes a session records in one domain. An attribute without a set takes them all. */
#ifndef WISP_CONSUMERD_SESSION_TRACKER_H
#define WISP_CONSUMERD_SESSION_TRACKER_H

#include "consumerd/session/channel.h"

#define TRACKER_ATTRIBUTES 6
#define TRACKER_IDS_MAX 4096

struct trackers {
	struct filter_set sets[TRACKER_ATTRIBUTES];
	size_t count;
};

/* @change is {"attribute", "ids" or "all": true}, with "remove": true to untrack. */
int trackers_change(struct trackers *trackers, enum domain domain, const json_t *change);

/* Appends the changes that would rebuild them, each with its "domain". */
void trackers_json(const struct trackers *trackers, enum domain domain, json_t *list);
/* The pids of the processes that now match @track, which is {ATTRIBUTE: IDS, ...}. */
json_t *track_processes(const json_t *track);

struct trackers trackers_copy(const struct trackers *trackers);
void trackers_free(struct trackers *trackers);

#endif
