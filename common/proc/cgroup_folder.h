/* SPDX-License-Identifier: MIT */
/* The groups of cgroup v2, as folders: finding one by its name, and listing what is in it. */
#ifndef WISP_COMMON_PROC_CGROUP_FOLDER_H
#define WISP_COMMON_PROC_CGROUP_FOLDER_H

#include "common/proc/process.h"

/* It owns the descriptor and the path. Zeroed is closed. */
struct cgroup_folder {
	u64 id;	    /* the kernel's, which is also the folder's inode number */
	char *path; /* as in /proc/PID/cgroup */
	int fd;
};

/* @name is the group's folder, or its path as in /proc/PID/cgroup. */
int cgroup_open(const char *name, struct cgroup_folder *group);
void cgroup_close(struct cgroup_folder *group);
#define autocgroup __attribute__((cleanup(cgroup_close)))

bool cgroup_is_removed(const struct cgroup_folder *group);

typedef void cgroup_visitor(const struct cgroup_folder *group, void *data);

/* Visits all groups that are mounted here, each before those under it. It sets no error line. */
void cgroup_walk_all(cgroup_visitor *visit, void *data);

/* These append. A task outside the caller's pid namespace has the id 0. */
void cgroup_own_threads(const struct cgroup_folder *group, pid_list *threads);
void cgroup_all_processes(const struct cgroup_folder *top, pid_list *processes);

#endif
