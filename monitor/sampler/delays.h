/* SPDX-License-Identifier: MIT */
/* What all threads of a process have waited for, from the kernel's taskstats. */
#ifndef WISP_MONITOR_SAMPLER_DELAYS_H
#define WISP_MONITOR_SAMPLER_DELAYS_H

#include "monitor/sampler/catalog.h"

struct delay_link;

/* Never NULL. A link that does not work says why. */
struct delay_link *delay_link_open(void);
void delay_link_close(struct delay_link *link);
const char *delay_link_problem(const struct delay_link *link); /* NULL when it works */

/* Only the wait for a CPU and the switches are counted unless @accounting is on. */
bool delay_link_read(struct delay_link *link, int pid, bool accounting,
		     struct process_row *process);

#endif
