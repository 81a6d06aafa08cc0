/* SPDX-License-Identifier: MIT */
/*
 * The folders of core/shm.h, for the users that this daemon serves: its own, or all if it is
 * root's. Nothing is remembered of them, and nothing in them is trusted.
 */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_USERS_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_USERS_H

#include <sys/types.h>

#include "core/shm.h"

struct user {
	uid_t uid;
	int folder;
	const char *path;
};

void for_each_user(void (*visit)(const struct user *user, void *data), void *data);

/* Opens a plain file of at least @size bytes that is the user's own; -ENOENT if there is none. */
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

struct registry_reader {
	int fd;
	off_t offset; /* of the registry in the file */
	u32 next_id;
	u64 bytes; /* of descriptions so far; more than the heap holds means that it lies */
};

/* May be asked while another thread reads. If not, that thread has visited all that is there. */
bool registry_has_more(const struct registry_reader *reader);

/* Calls @visit for each description that is new to @reader, with no bytes for a damaged one. */
void registry_read(struct registry_reader *reader,
		   void (*visit)(u32 id, const void *bytes, size_t size, void *data), void *data);

#endif
