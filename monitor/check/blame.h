/* SPDX-License-Identifier: MIT */
/* Functions that add the responsible processes to a finding. They may read /proc to find them. */
#ifndef WISP_MONITOR_CHECK_BLAME_H
#define WISP_MONITOR_CHECK_BLAME_H

#include "monitor/check/diagnosis.h"

/* The row that a rule is tried on. */
struct checked_row {
	const struct diagnosis *diagnosis;
	enum counter_group_id group;
	const void *row;
};

typedef void blame_function(struct finding *finding, const struct checked_row *checked,
			    const enum counter_id by[2]);

/* The row itself, which is a process or a thread. */
blame_function blame_itself;
/* The processes with the greatest sum of @by. For a cgroup's row, only its members count. */
blame_function blame_greatest;
/* The processes with the largest files open for writing on the row's file system. */
blame_function blame_open_files;
/* The owners of the sockets with the greatest @by. */
blame_function blame_sockets;

/* Whether it is this process, which is never blamed for the cost of sampling. */
bool process_is_sampler(const struct process_row *process);

#endif
