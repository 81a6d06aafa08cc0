// SPDX-License-Identifier: MIT
#include "collectord/quota.h"

#include <sys/stat.h>

#define RECOUNT_PERIOD SECOND

struct account {
	pthread_mutex_t lock;
	u64 used;    /* never too little: deletions show only in a recount */
	u64 counted; /* when; 0 asks for a recount */
};

static u64 size_below(int at, const char *path, int depth)
{
	autoclosedir DIR *folder = depth < TREE_DEPTH_MAX ? folder_open(at, path) : NULL;
	struct stat status;
	u64 size = 0;

	for (const char *name; (name = folder_next(folder));)
		if (!fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW))
			size += S_ISDIR(status.st_mode) ?
					size_below(dirfd(folder), name, depth + 1) :
					(u64)status.st_size;
	return size;
}

u64 tree_size(int at, const char *path)
{
	return size_below(at, path, 0);
}

struct account *account_of(const char *host)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct map accounts; /* by host */
	GUARD(&lock);

	return collector.quota ? map_get_string(&accounts, host, struct account) : NULL;
}

static int charge(struct account *account, u64 bytes)
{
	GUARD(&account->lock);
	const char *host = map_key(account).bytes;
	u64 now = now_ns(CLOCK_MONOTONIC);

	if (!account->counted ||
	    (account->used + bytes > collector.quota && now - account->counted > RECOUNT_PERIOD)) {
		account->used = tree_size(collector.top, host);
		account->counted = now;
	}
	if (account->used + bytes > collector.quota)
		return fail(
			-EDQUOT,
			"host '%s' has used its quota of %s; delete some of its traces, or raise "
			"--quota",
			host, show_size(collector.quota).text);
	account->used += bytes;
	return 0;
}

int account_charge(struct account *account, u64 bytes)
{
	return account ? charge(account, bytes) : 0;
}

void account_recount(struct account *account)
{
	if (account) {
		GUARD(&account->lock);

		account->counted = 0;
	}
}
