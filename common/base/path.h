/* SPDX-License-Identifier: MIT */
/* Following and checking paths. A daemon must not follow another user's symbolic link. */
#ifndef WISP_COMMON_BASE_PATH_H
#define WISP_COMMON_BASE_PATH_H

#include <sys/types.h>

#include "core/port.h"

#define NO_LINKS ((uid_t)-1)

/*
 * Opens the folder @path, and makes what is missing of it unless @mode is 0. It follows only links
 * that belong to root or to user @trusted; with NO_LINKS, none. Returns a descriptor, or fails.
 */
int path_open_folder(int at, const char *path, mode_t mode, uid_t trusted);

/* Fails unless @name can be one visible file name. @what is "session name" or the like. */
int path_check_name(const char *what, const char *name);

/* What comes before the last slash, or "" without one. The caller frees it. */
char *path_parent(const char *path);
/* What comes after it. */
const char *path_last_name(const char *path);

/* The caller frees it. */
char *path_absolute(const char *path);

/* The local time as YYYYMMDD-HHMMSS, for names that are to sort by age. The caller frees it. */
char *path_date(void);

/* As a shell would, giving -ENOENT or -EACCES. The caller frees the whole path. */
int path_find_program(const char *name, char **program);

#endif
