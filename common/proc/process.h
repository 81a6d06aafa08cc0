/* SPDX-License-Identifier: MIT */
/* A process's files in /proc, its threads and its descendants. The caller owns all results. */
#ifndef WISP_COMMON_PROC_PROCESS_H
#define WISP_COMMON_PROC_PROCESS_H

#include <sys/types.h>

#include "common/base/memory.h"
#include "common/base/text.h"

typedef VECTOR(pid_t) pid_list;

/* Reads /proc/PID/@name. */
int process_read(pid_t pid, const char *name, struct text *content);

/* A variable of the environment that it started with, or NULL. */
char *process_variable(pid_t pid, const char *name);

pid_t process_parent(pid_t pid); /* or 0 */
/* Appends @root and its descendants, or with 0 every process. */
void process_family(pid_t root, pid_list *family);
void process_threads(pid_t pid, pid_list *threads);

/*
 * For a daemon: a closed socket or a limit on file sizes becomes an error rather than a signal, and
 * it may open as many files as its hard limit allows. Returns that limit.
 */
u64 process_prepare_daemon(void);

#endif
