/* SPDX-License-Identifier: MIT */
/* One user's ring file for one channel, mapped and being drained. */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_RING_FILE_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_RING_FILE_H

#include "consumerd/drain/buffer.h"
#include "consumerd/source/program/users.h"

struct ring_file {
	uid_t uid;
	u64 serial;
	enum wisp_ring_kind kind;
	int fd;
	struct wisp_ring_file *shared;
	size_t size;
	struct buffer *buffer;
	struct prefault *prefault;	 /* NULL at first, which its drainers may see */
	struct registry_reader registry; /* as far as the buffer knows it */
	pthread_mutex_t registry_lock;
};

/* Makes the daemon's own user's file, so that a lack of memory shows at once. */
int ring_file_make(const struct wisp_shm_channel *version);

/* Gives -ENOENT, and no error line, if the user has no such file yet. */
int ring_file_adopt(struct channel *channel, const struct wisp_shm_channel *version,
		    const struct user_folder *user, enum wisp_ring_kind kind,
		    struct ring_file **file);

/*
 * With @remove, the file's memory is freed even while programs keep it mapped. Other files may be
 * discovered in the meantime.
 */
void ring_file_close(struct ring_file *file, bool remove);

#endif
