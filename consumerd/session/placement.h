/* SPDX-License-Identifier: MIT */
/*
 * Where the daemon's threads run and its rings lie. All its threads keep to the CPUs that every
 * session allows, or else to those that are not isolated. For the control thread only.
 */
#ifndef WISP_CONSUMERD_SESSION_PLACEMENT_H
#define WISP_CONSUMERD_SESSION_PLACEMENT_H

#include <pthread.h>

#include "consumerd/drain/topology.h"

/*
 * A daemon that a command has started inherits that command's CPUs by accident, so it takes all
 * of its cpuset. Any other keeps to those that it was given.
 */
void placement_start_up(bool on_demand);

/* How many CPUs the daemon's cpuset has. */
u32 placement_cpu_count(void);

/* And on how many of them its threads may run now. */
u32 placement_allowed_count(void);

/* After a session's `consumer_cpus` has come or gone. Fails if that leaves no CPU. */
int placement_update(void);

/* Whether some CPUs are to get no work from wisp, not even through the kernel. Any thread. */
bool placement_spares_cpus(void);

/* A thread that serves one group of CPUs, and so runs on their node if it may. */
int placement_start_thread(pthread_t *thread, const char *job, u32 group, void *(*run)(void *),
			   void *data);
void placement_join_thread(pthread_t thread);

/* For a thread whose delay loses events: it then gets a CPU sooner, and more of it. */
void placement_hurry_this_thread(void);

/* Has each ring's memory come from its CPU's node, whoever touches it first. */
void placement_bind_rings(void *rings, const struct wisp_geometry *shape);

#endif
