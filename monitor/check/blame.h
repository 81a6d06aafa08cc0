/* SPDX-License-Identifier: MIT */
/* Ways to name the processes behind a finding. They look in /proc for what figures do not say. */
#ifndef WISP_MONITOR_CHECK_BLAME_H
#define WISP_MONITOR_CHECK_BLAME_H

#include "monitor/check/verdict.h"

/* The row that a rule is tried on. */
struct suspect {
	const struct verdict *verdict;
	enum counter_group_id group;
	const void *row;
};

typedef void blame_function(struct finding *finding, const struct suspect *suspect,
			    const enum counter_id by[2]);

/* The suspect is a process or a thread. */
blame_function blame_itself;
/* Those with the greatest sum of @by; only its members, if the suspect is a cgroup. */
blame_function blame_greatest;
/* Those that hold the largest files open for writing in the suspect, a file system. */
blame_function blame_open_files;
/* The owners of the sockets with the greatest @by. */
blame_function blame_sockets;

/* Looking is not a fault. */
bool process_is_sampler(const struct process_row *process);

#endif
