// SPDX-License-Identifier: MIT
#include "common/base/page_cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/guard.h"

#define QUEUE_SIZE 1024 /* a rotation closes a file for each CPU at once */

struct file_range {
	int fd;
	u64 start;
	u64 size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static struct file_range queue[QUEUE_SIZE];
static u32 added, taken;
static bool started;

static struct file_range take(void)
{
	GUARD(&lock);

	while (taken == added)
		pthread_cond_wait(&filled, &lock);
	return queue[taken++ % QUEUE_SIZE];
}

static void *run(void *unused)
{
	for (;;) {
		struct file_range range = take();

		sync_file_range(range.fd, range.start, range.size,
				SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
					SYNC_FILE_RANGE_WAIT_AFTER);
		posix_fadvise(range.fd, range.start, range.size, POSIX_FADV_DONTNEED);
		close(range.fd);
	}
	return NULL;
}

static bool start_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, NULL))
		return false;
	pthread_setname_np(thread, "wisp-uncache");
	pthread_detach(thread);
	return true;
}

/* A new open file, since a wait on the writer's own would consume its write errors. */
static int reopen(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_RDONLY | O_CLOEXEC);
}

bool page_cache_drop(int fd, u64 start, u64 end)
{
	u32 room = min(sysconf(_SC_OPEN_MAX) / 16, QUEUE_SIZE); /* each holds a descriptor */
	GUARD(&lock);

	started = started || start_thread();
	if (!started || added - taken >= room || (fd = reopen(fd)) < 0)
		return false;
	queue[added++ % QUEUE_SIZE] = (struct file_range){ fd, start, end - start };
	pthread_cond_signal(&filled);
	return true;
}
