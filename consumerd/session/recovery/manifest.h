/* SPDX-License-Identifier: MIT */
/*
 * What a daemon writes down in /dev/shm, so that the next can finish its sessions if it is killed:
 * one file for each trace in a folder, and one for each set of rings that would outlive it.
 */
#ifndef WISP_CONSUMERD_SESSION_RECOVERY_MANIFEST_H
#define WISP_CONSUMERD_SESSION_RECOVERY_MANIFEST_H

#include <limits.h>

#include "consumerd/session/session.h"
#include "core/shm.h"

/* Each draining thread has one packet under way; this leaves room for others to overtake it. */
#define MANIFEST_SPOOLED_MAX (4 * WISP_GROUPS_MAX)

/* How far a stream is known to go. */
struct stored {
	u64 stream;
	u64 until;
};

/* Only a daemon of the same WISP_SHM_VERSION, since the same boot, can find one. */
struct manifest {
	struct wisp_shm_channel version;
	struct ctf_clock clock;
	struct peer owner;
	u32 slot;
	u64 lost; /* outside the rings, as the next daemon found it */
	char session[256];
	char channel[256];     /* empty in the one that stands for the trace itself */
	char output[PATH_MAX]; /* of the trace that was being written, if that is a folder */
	char spool[PATH_MAX];  /* or else this, until the next daemon has noted its last packets */
	struct stored spooled[MANIFEST_SPOOLED_MAX];
	u64 flush_ns; /* the longest of its channels' periods; only in the trace's own */
};

typedef VECTOR(struct manifest) manifest_list;

/* The one that stands for the session's trace. A source adds what describes its rings. */
struct manifest manifest_of(const struct session *session);
int manifest_store(const struct manifest *manifest);
void manifest_remove(u64 serial);
bool manifest_is_gone(u64 serial);

/* And again when it gains a channel. */
void manifest_begin_trace(const struct session *session);
void manifest_end_trace(const struct session *session);

/* Beside the manifests, what the metadata of the session's rings must say of their coverage. */
void manifest_store_coverage(struct session *session);
/* For a session with the abandoned one's clock. If it is gone, nothing is claimed. */
void manifest_load_coverage(struct session *session);
void manifest_remove_coverage(const struct session *session);

/* Appends those that belong to no session of this daemon. */
void manifests_abandoned(manifest_list *manifests);

#endif
