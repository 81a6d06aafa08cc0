// SPDX-License-Identifier: MIT
#include "consumerd/session/placement.h"

#include <linux/mempolicy.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "consumerd/session/session.h"

#define HURRIED_NICE (-15) /* as much weight as 28 ordinary threads */
#define HURRIED_SLICE_NS 1000000
#define RESET_ON_FORK 1 /* so that the threads which it starts are ordinary */

/* The kernel's struct sched_attr, whose header conflicts with libc's. */
struct thread_scheduling {
	u32 size;
	u32 policy;
	u64 flags;
	s32 nice;
	u32 priority;
	u64 slice_ns;
	u64 deadline_ns;
	u64 period_ns;
};

struct worker {
	pthread_t thread;
	u32 group;
};

static struct cpu_set usual;   /* where the daemon runs while no session says otherwise */
static struct cpu_set allowed; /* and where it runs now */
static u32 cpuset_size;
static bool confined; /* by a session */
static VECTOR(struct worker) workers;

/* The kernel leaves out what is offline or outside the cpuset, and so tells what those are. */
void placement_start_up(bool on_demand)
{
	struct cpu_set given = cpu_set_of_thread(0), all, cpuset;

	memset(&all, 0xff, sizeof(all));
	cpu_set_confine(0, &all);
	cpuset = cpu_set_of_thread(0);
	cpuset_size = max(cpu_set_count(&cpuset), 1);
	if (on_demand || !memcmp(&given, &cpuset, sizeof(given)))
		given = all;
	allowed = usual = cpu_set_without(&given, &topology()->isolated);
	if (cpu_set_confine(0, &usual)) {
		allowed = usual = given;
		cpu_set_confine(0, &usual);
	}
}

u32 placement_cpu_count(void)
{
	return cpuset_size;
}

u32 placement_allowed_count(void)
{
	return min(cpu_set_count(&allowed), cpuset_size);
}

bool placement_spares_cpus(void)
{
	return READ_ONCE(confined) || cpu_set_count(&topology()->isolated);
}

static void place(const struct worker *worker)
{
	struct cpu_set node = topology_neighbours(worker->group);
	struct cpu_set near = topology()->nodes > 1 ? cpu_set_both(&node, &allowed) : allowed;

	/* If none of them is there, this fails, and the thread stays where the rest are. */
	pthread_setaffinity_np(worker->thread, sizeof(near), (cpu_set_t *)&near);
}

/* Libraries' threads too. Later ones inherit from these. */
static void confine_all_threads(void)
{
	autoclosedir DIR *threads = folder_open(AT_FDCWD, "/proc/self/task");
	const char *name;

	while ((name = folder_next(threads)))
		cpu_set_confine(atoi(name), &allowed);
	vector_for_each(worker, &workers)
		place(worker);
}

int placement_update(void)
{
	const struct session *session, *last = NULL;
	struct cpu_set wanted = usual;
	autofree char *list = NULL;

	cds_list_for_each_entry(session, &sessions, link) {
		if (!session->consumer_cpus)
			continue;
		wanted = last ? cpu_set_both(&wanted, session->consumer_cpus) :
				*session->consumer_cpus;
		free(list);
		list = cpu_set_list(session->consumer_cpus);
		if (last && !cpu_set_count(&wanted))
			return fail(-EINVAL,
				    "--consumer-cpus '%s' shares no CPU with that of session '%s', "
				    "and one daemon serves both; give them one in common",
				    list, last->name);
		last = session;
	}
	if (cpu_set_confine(0, &wanted) && last)
		return fail(-EINVAL,
			    "--consumer-cpus '%s' has no CPU that is online and in the daemon's "
			    "cpuset; name another",
			    list);
	WRITE_ONCE(confined, !!last);
	allowed = wanted;
	confine_all_threads();
	return 0;
}

int placement_start_thread(pthread_t *thread, const char *job, u32 group, void *(*run)(void *),
			   void *data)
{
	autofree char *name = string_printf("wisp-%s/%u", job, group);

	if ((errno = pthread_create(thread, NULL, run, data)))
		return fail_errno("cannot start a thread");
	pthread_setname_np(*thread, name);
	*vector_add(&workers) = (struct worker){ *thread, group };
	place(&workers.items[workers.count - 1]);
	return 0;
}

void placement_join_thread(pthread_t thread)
{
	vector_for_each(worker, &workers)
		if (pthread_equal(worker->thread, thread))
			*worker = workers.items[--workers.count];
	pthread_join(thread, NULL);
}

/*
 * A short slice lets a waking thread preempt, from Linux 6.12, and needs no privilege. A lower nice
 * value keeps its share among many busy threads. A policy that the user chose is left alone.
 */
void placement_hurry_this_thread(void)
{
	struct thread_scheduling wanted = { sizeof(wanted), SCHED_OTHER, RESET_ON_FORK,
					    .slice_ns = HURRIED_SLICE_NS };
	int inherited = getpriority(PRIO_PROCESS, 0);

	if (sched_getscheduler(0) != SCHED_OTHER)
		return;
	for (wanted.nice = min(HURRIED_NICE, inherited); wanted.nice <= inherited; wanted.nice++)
		if (!syscall(SYS_sched_setattr, 0, &wanted, 0) || errno != EPERM)
			return;
}

/* A full node must not fail a program. On shared memory, the preference is shared too. */
static void prefer(u8 *start, u8 *end, int node)
{
	struct cpu_set nodes = {};

	cpu_set_add(&nodes, node);
	syscall(SYS_mbind, start, end - start, MPOL_PREFERRED, &nodes, node + 2, 0);
}

void placement_bind_rings(void *rings, const struct wisp_geometry *shape)
{
	const s16 *node_of = topology()->node_of;
	u32 total = topology()->nodes > 1 && shape->cpus > 1 ? wisp_ring_total(shape) : 0;
	u8 *base = rings;

	for (u32 first = 0, end = 0; first < total; first = end) {
		int node = node_of[first % shape->cpus];

		while (end < total && node_of[end % shape->cpus] == node)
			end++;
		if (node == NO_NODE)
			continue;
		prefer(base + wisp_control_offset(shape, first),
		       base + wisp_control_offset(shape, end), node);
		prefer(base + wisp_data_offset(shape, first), base + wisp_data_offset(shape, end),
		       node);
	}
}
