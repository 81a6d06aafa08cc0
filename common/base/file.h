/* SPDX-License-Identifier: MIT */
/* Whole-file reads and writes, and folders. A relative path starts at the descriptor @at. */
#ifndef WISP_COMMON_BASE_FILE_H
#define WISP_COMMON_BASE_FILE_H

#include <dirent.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "common/base/memory.h"
#include "common/base/text.h"

/* Also true for a link that leads nowhere. */
bool file_exists(int at, const char *path);

/* Replaces @content. Gives -EFBIG past @limit bytes. */
int file_read(int at, const char *path, size_t limit, struct text *content);

struct file_line {
	char text[4096];
};

/* The first line of a small file, as in /sys, without its newline. Empty if it cannot be read. */
__printf(2, 3) struct file_line file_read_line(int at, const char *path_format, ...);

/* These set no error line: only the caller knows the file's name. The second uses up @parts. */
int write_all(int fd, const void *bytes, size_t size);
int writev_all(int fd, struct iovec *parts, int count);

/* In one step, so that a reader sees all of the old content or all of the new. */
int file_replace(int at, const char *path, mode_t mode, const void *bytes, size_t size);

/* Like mkdir -p. */
int folder_make(int at, const char *path, mode_t mode);

/* Like rm -r. Never follows a link. */
int folder_remove(int at, const char *path);

DIR *folder_open(int at, const char *path);
/* The next name other than "." and "..", or NULL. @folder may be NULL. */
const char *folder_next(DIR *folder);
DEFINE_CLEANUP(DIR, closedir)
#define autoclosedir __attribute__((cleanup(cleanup_closedir)))

/* How many names it has, or a negative errno. It sets no error line. */
long folder_count(int at, const char *path);

/*
 * A file of this installation, such as "lib/libwisp.so.1", whatever LIB was.
 * The caller frees it.
 */
char *installed_path(const char *relative);

#endif
