// SPDX-License-Identifier: MIT
/* A preload that loses the end of the first large file synced. Like Linux, it says so once. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGE 16384

int fdatasync(int fd)
{
	static const char zeros[LARGE / 2];
	static int failures;
	struct stat status;
	char path[32];
	int writable;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size < LARGE || failures++)
		return fsync(fd);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	writable = open(path, O_WRONLY);
	if (pwrite(writable, zeros, sizeof(zeros), status.st_size - sizeof(zeros)) > 0)
		errno = EIO;
	close(writable);
	return -1;
}
