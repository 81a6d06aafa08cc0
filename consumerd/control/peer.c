// SPDX-License-Identifier: MIT
#include "consumerd/control/peer.h"

#include <grp.h>
#include <limits.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/wire/control.h"

int peer_of_socket(int fd, struct peer *peer)
{
	autofree gid_t *groups = resize(NULL, NGROUPS_MAX, sizeof(gid_t));
	socklen_t size = sizeof(struct ucred), groups_size = NGROUPS_MAX * sizeof(gid_t);
	struct ucred credentials;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size))
		return fail_errno("cannot tell who is asking");
	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &groups_size))
		groups_size = 0;
	*peer = (struct peer){ credentials.pid, credentials.uid, credentials.gid,
			       min(groups_size / sizeof(gid_t), PEER_GROUPS_MAX) };
	memcpy(peer->groups, groups, peer->group_count * sizeof(gid_t));
	return 0;
}

static bool in_tracing_group(const struct peer *peer)
{
	const struct group *tracing = getgrnam(TRACING_GROUP);

	for (u32 i = 0; tracing && i < peer->group_count; i++)
		if (peer->groups[i] == tracing->gr_gid)
			return true;
	return tracing && peer->gid == tracing->gr_gid;
}

int peer_admit(const struct peer *peer)
{
	if (!peer->uid || peer->uid == geteuid() || (!geteuid() && in_tracing_group(peer)))
		return 0;
	return fail(-EACCES, "user %u may not use this daemon; root's is for group '%s'", peer->uid,
		    TRACING_GROUP);
}

/* libc's setgroups() would change every thread. */
bool peer_enter(const struct peer *peer)
{
	if (geteuid() || !peer->uid)
		return false;
	syscall(SYS_setgroups, peer->group_count, peer->groups);
	setfsgid(peer->gid);
	setfsuid(peer->uid);
	if ((uid_t)setfsuid(-1) != peer->uid)
		abort();
	return true;
}

void peer_leave(const bool *entered)
{
	int saved = errno;

	if (!*entered)
		return;
	setfsuid(0);
	setfsgid(getegid());
	syscall(SYS_setgroups, 0, NULL);
	errno = saved;
}
