/* SPDX-License-Identifier: MIT */
/*
 * Access to the users' folders in /dev/shm (core/shm.h). A user's daemon serves that user, and
 * root's serves all. Programs can write these files, so nothing in them is trusted or cached.
 */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_USERS_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_USERS_H

#include <sys/types.h>

#include "core/shm.h"

struct user_folder {
	uid_t uid;
	int folder;
	const char *path;
};

void for_each_user(void (*visit)(const struct user_folder *user, void *data), void *data);

/* Opens a plain file of at least @size bytes that is the user's own; -ENOENT if there is none. */
int user_open(const struct user_folder *user, const char *name, u64 size);

/* A file in the daemon's own folder. The caller frees the path. */
char *own_file_path(const char *name);
/* Opens or creates one of @size bytes, the first @allocated of which get memory at once. */
int own_file_make(const char *name, mode_t mode, u64 size, u64 allocated);

/* Tells all programs that the rules have changed. */
void users_bump(void);

struct program_losses {
	u32 slot;
	struct wisp_slot_losses sum; /* of events that reached none of the slot's rings */
	u32 rules_error;
};

/* Takes what programs have reported since the last call. */
struct program_losses users_take_losses(u32 slot);
/* The slot's `outsiders`, of all users. With @forget, it starts afresh. */
u64 users_outsiders(u32 slot, bool forget);

struct registry_reader {
	int fd;
	off_t offset; /* of the registry in the file */
	u32 next_id;
	u64 bytes; /* of descriptions so far; more than the heap holds means a corrupt registry */
};

/* Safe during another thread's registry_read(). False means that it has visited every entry. */
bool registry_has_more(const struct registry_reader *reader);

/* Calls @visit for each description that is new to @reader, with no bytes for a damaged one. */
void registry_read(struct registry_reader *reader,
		   void (*visit)(u32 id, const void *bytes, size_t size, void *data), void *data);

#endif
