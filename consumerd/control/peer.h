/* SPDX-License-Identifier: MIT */
/*
 * A client's credentials, as the kernel reports them for its socket. When the daemon runs as root,
 * it opens the paths that a client names with that client's rights.
 */
#ifndef WISP_CONSUMERD_CONTROL_PEER_H
#define WISP_CONSUMERD_CONTROL_PEER_H

#include <sys/types.h>

#include "core/port.h"

#define PEER_GROUPS_MAX 256 /* further groups are left out, which only takes rights away */

struct peer {
	pid_t pid;
	uid_t uid;
	gid_t gid;
	u32 group_count;
	gid_t groups[PEER_GROUPS_MAX];
};

int peer_of_socket(int fd, struct peer *peer);

/* Fails unless this is the daemon's user, root, or, for root's daemon, a member of `tracing`. */
int peer_admit(const struct peer *peer);

bool peer_enter(const struct peer *peer);
void peer_leave(const bool *entered);

/* To the end of the block, this thread reaches files with the peer's rights. Does not nest. */
#define ACT_AS(peer) __attribute__((cleanup(peer_leave))) const bool acting_ = peer_enter(peer)

#endif
