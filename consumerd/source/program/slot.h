/* SPDX-License-Identifier: MIT */
/* The user channels that programs can see, and the file of rules that shows them. */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_SLOT_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_SLOT_H

#include "consumerd/source/source.h"

struct slot {
	struct feed *feed; /* NULL while it is free */
	struct wisp_shm_channel published;
	/* Each serial that has run. A change of contexts starts new ring files under a new one. */
	VECTOR(struct wisp_shm_channel) versions;
	VECTOR(struct ring_file *) files;
	bool misses_files;		   /* some could not be adopted */
	VECTOR(struct wisp_member) family; /* of a target that was running already */
};

extern struct slot slots[WISP_SLOTS];

/* Takes the file over from an earlier daemon, if there was one, and empties it. */
int slots_open(void);
/* Removes the shared files, unless a program still has them mapped. */
void slots_close(void);

/* Narrows the slot to @pid and its descendants, present and future. */
void slot_attach(struct slot *slot, pid_t pid);

void slot_renew_serial(struct slot *slot);
int slots_publish(void);

#endif
