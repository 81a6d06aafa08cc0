/* SPDX-License-Identifier: MIT */
/* Whether a running process has libwisp, and which daemons can record it, as its maps show. */
#ifndef WISP_COMMON_PROC_PRESENCE_H
#define WISP_COMMON_PROC_PRESENCE_H

#include <sys/types.h>

enum presence {
	PRESENCE_UNKNOWN,   /* its maps cannot be read, or it is a kernel thread */
	PRESENCE_NONE,	    /* it lacks the library */
	PRESENCE_CUT_OFF,   /* the library found no /dev/shm, or another */
	PRESENCE_ELSEWHERE, /* it has another WISP_HOME */
	PRESENCE_HERE,
};

enum presence presence_of(pid_t pid);

/* Calls @visit for each process that is PRESENCE_HERE. */
void program_for_each_traced(void (*visit)(pid_t pid, void *data), void *data);

#endif
