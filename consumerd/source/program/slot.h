/* SPDX-License-Identifier: MIT */
/*
 * The channels that programs can see. Each has a slot in the daemon's `rules` file (core/shm.h).
 * This file owns that mapping; the program source fills the slots. Only the control thread uses it.
 */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_SLOT_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_SLOT_H

#include "consumerd/source/source.h"

struct slot {
	struct feed *feed;		 /* NULL while it is free */
	struct untraced_watch *untraced; /* or NULL */
	struct mover_watch *movers;	 /* or NULL */
	struct wisp_shm_channel published;
	/* Each serial that has run. A change of contexts starts new ring files under a new one. */
	VECTOR(struct wisp_shm_channel) versions;
	VECTOR(struct ring_file *) files;
	bool misses_files;		   /* some could not be adopted */
	VECTOR(struct wisp_member) family; /* of a target that was running already */
};

extern struct slot slots[WISP_SLOTS];

/* Creates the shared files, or takes them over from a killed daemon and empties the rules. */
int slots_open(void);
/* Removes the shared files, unless a program still has them mapped. */
void slots_close(void);

/* Narrows the slot to @pid and its descendants, present and future. */
void slot_attach(struct slot *slot, pid_t pid);

void slot_renew_serial(struct slot *slot);
int slots_publish(void);

/* Stores the manifest from which `wisp recover` can read the slot's current ring files. */
int slot_store_manifest(const struct slot *slot);

/* Removes ring files without a manifest, which a program leaves if it joins an ending session. */
void slots_remove_strays(void);

#endif
