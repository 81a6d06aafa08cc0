/* SPDX-License-Identifier: MIT */
/*
 * The folders of core/shm.h, for the users that this daemon serves: its own, or all if it is
 * root's. Nothing is remembered of them, and nothing in them is trusted.
 */
#ifndef WISP_CONSUMERD_PROGRAM_USERS_H
#define WISP_CONSUMERD_PROGRAM_USERS_H

#include <sys/types.h>

#include "core/shm.h"

struct user {
	uid_t uid;
	int folder;
	const char *path;
};

void for_each_user(void (*visit)(const struct user *user, void *data), void *data);

/* Opens a plain file of at least @size bytes that is the user's own, or returns -1. */
int user_open(const struct user *user, const char *name, u64 size);

/* Tells all programs that the rules have changed. */
void users_bump(void);

struct troubles {
	u32 slot;
	struct wisp_trouble sum; /* of events that reached none of the slot's rings */
	u32 blind_error;
};

/* Takes what programs have reported since the last call. */
struct troubles users_take_troubles(u32 slot);

/*
 * Calls @visit for each description from id @first on in the registry at @offset of @fd, with no
 * bytes for one that is damaged. Returns the id to go on from.
 */
u32 registry_read(int fd, off_t offset, u32 first,
		  void (*visit)(u32 id, const void *bytes, size_t size, void *data), void *data);

#endif
