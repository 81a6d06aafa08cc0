// SPDX-License-Identifier: MIT
#include "monitor/check/blame.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/order.h"
#include "common/proc/cgroup.h"
#include "monitor/check/checks.h"

#define MINOR_SHARE 0.1			/* of the first culprit's; those below it go unnamed */
#define SEARCH_TIME (300 * MILLISECOND) /* for one walk through all descriptors */

struct weighed_process {
	const struct process_row *process;
	double weight;
	char *detail;
};

typedef VECTOR(struct weighed_process) candidate_list;

/* Gives a descriptor's weight, and sets @detail if that is above zero. */
typedef double descriptor_weigher(int folder, const char *name, const void *sought, char **detail);

bool process_is_sampler(const struct process_row *process)
{
	return atoi(process->pid) == getpid() &&
	       string_is(process->comm, program_invocation_short_name);
}

void blame_itself(struct finding *finding, const struct checked_row *checked,
		  const enum counter_id by[2])
{
	const struct thread_row *thread = checked->group == COUNTERS_thread ? checked->row : NULL;
	const struct process_row *process =
		thread ? row_find(checked->diagnosis->figures, process, thread->pid) : checked->row;

	if (thread)
		finding_blame(finding, atoi(thread->pid), process ? process->comm : thread->comm,
			      string_printf("thread %s (%s)", thread->comm, thread->tid));
	else
		finding_blame(finding, atoi(process->pid), process->comm, NULL);
}

static int compare_candidates(const void *a, const void *b)
{
	const struct weighed_process *left = a, *right = b;

	return order_of(right->weight, left->weight);
}

/* Frees the candidates. */
static void blame_heaviest(struct finding *finding, candidate_list *candidates)
{
	struct weighed_process *first = candidates->items;

	vector_sort(candidates, compare_candidates);
	vector_for_each(candidate, candidates) {
		if (finding->culprits.count < CULPRITS_MAX &&
		    candidate->weight >= MINOR_SHARE * first->weight)
			finding_blame(finding, atoi(candidate->process->pid),
				      candidate->process->comm, candidate->detail);
		else
			free(candidate->detail);
	}
	free(first);
}

static bool is_member(const struct checked_row *checked, const struct process_row *process,
		      enum counter_id by)
{
	const char *controller = by == COUNTER_process_resident ? "memory" :
				 by == COUNTER_process_threads	? "pids" :
								  "cpu";
	autofree char *path = string_printf("proc/%s/cgroup", process->pid);
	const struct cgroup_row *cgroup = checked->row;
	autotext struct text membership = {};

	return checked->diagnosis->root >= 0 &&
	       !file_read(checked->diagnosis->root, path, MIB, &membership) &&
	       cgroup_holds(text_string(&membership), controller, cgroup->path);
}

static struct weighed_process weigh_process(const struct process_row *process,
					    const enum counter_id by[2])
{
	struct weighed_process candidate = { process };
	struct text detail = {};

	for (int i = 0; i < 2 && by[i]; i++) {
		const struct counter *counter = &counter_catalog[by[i]];
		double figure = counter_value(process, counter);

		if (!(figure > 0))
			continue;
		candidate.weight += figure;
		text_printf(&detail, "%s%s %s", detail.length ? ", " : "", counter->name,
			    counter_show(counter->kind, figure).text);
	}
	candidate.detail = detail.bytes;
	return candidate;
}

void blame_greatest(struct finding *finding, const struct checked_row *checked,
		    const enum counter_id by[2])
{
	candidate_list candidates = {};

	row_for_each(process, checked->diagnosis->figures, process) {
		struct weighed_process candidate = weigh_process(process, by);

		if (candidate.weight > 0 && !process_is_sampler(process) &&
		    (checked->group != COUNTERS_cgroup || is_member(checked, process, by[0])))
			*vector_add(&candidates) = candidate;
		else
			free(candidate.detail);
	}
	blame_heaviest(finding, &candidates);
}

/* A process weighs as much as its heaviest descriptor. */
static struct weighed_process weigh_descriptors(int root, const struct process_row *process,
						u64 deadline, descriptor_weigher *weigh,
						const void *sought)
{
	autofree char *path = string_printf("proc/%s/fd", process->pid);
	autoclosedir DIR *descriptors = folder_open(root, path);
	struct weighed_process candidate = { process };
	const char *name;

	while ((name = folder_next(descriptors)) && now_ns(CLOCK_MONOTONIC) < deadline) {
		autofree char *detail = NULL;
		double weight = weigh(dirfd(descriptors), name, sought, &detail);

		if (weight > candidate.weight) {
			free(candidate.detail);
			candidate = (struct weighed_process){ process, weight, steal(detail) };
		}
	}
	return candidate;
}

/* The busiest processes go first, in case time runs out. */
static void blame_descriptors(struct finding *finding, const struct diagnosis *diagnosis,
			      descriptor_weigher *weigh, const void *sought)
{
	autofree const void **rows =
		counter_rows_by(diagnosis->figures, &counter_catalog[COUNTER_process_cpu]);
	u64 deadline = now_ns(CLOCK_MONOTONIC) + SEARCH_TIME;
	candidate_list candidates = {};

	for (size_t i = 0; diagnosis->root >= 0 && rows[i] && now_ns(CLOCK_MONOTONIC) < deadline;
	     i++) {
		struct weighed_process candidate = {};

		if (!process_is_sampler(rows[i]))
			candidate = weigh_descriptors(diagnosis->root, rows[i], deadline, weigh,
						      sought);
		if (candidate.weight > 0)
			*vector_add(&candidates) = candidate;
	}
	blame_heaviest(finding, &candidates);
}

static double weigh_file(int folder, const char *name, const void *sought, char **detail)
{
	const struct statx *mount = sought;
	char target[PATH_MAX] = {};
	struct statx file;
	struct stat link;

	/*
	 * A link's mode shows how the file was opened. DONT_SYNC avoids a wait for a dead NFS
	 * server.
	 */
	if (fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) || !(link.st_mode & S_IWUSR) ||
	    statx(folder, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_BLOCKS, &file) ||
	    !S_ISREG(file.stx_mode) || file.stx_dev_major != mount->stx_dev_major ||
	    file.stx_dev_minor != mount->stx_dev_minor ||
	    readlinkat(folder, name, target, sizeof(target) - 1) < 0)
		return 0;
	*detail = string_printf("has %s of %s open for writing", target,
				show_size(file.stx_blocks * 512).text);
	return file.stx_blocks;
}

void blame_open_files(struct finding *finding, const struct checked_row *checked,
		      const enum counter_id by[2])
{
	const struct filesystem_row *filesystem = checked->row;
	autofree char *path = string_printf(".%s", filesystem->mount);
	struct statx mount;

	if (!statx(checked->diagnosis->root, path, 0, 0, &mount))
		blame_descriptors(finding, checked->diagnosis, weigh_file, &mount);
}

struct socket_search {
	const struct counter_sample *figures;
	const struct counter *counter;
};

static double weigh_socket(int folder, const char *name, const void *sought, char **detail)
{
	const struct socket_search *search = sought;
	char target[64] = {}, inode[24];
	const struct socket_row *socket;
	double figure;

	if (readlinkat(folder, name, target, sizeof(target) - 1) < 0 ||
	    sscanf(target, "socket:[%20[0-9]]", inode) != 1)
		return 0;
	socket = row_find(search->figures, socket, inode);
	if (!socket)
		return 0;
	figure = counter_value(socket, search->counter);
	*detail = string_printf("%s %s on %s%s%s", search->counter->name,
				counter_show(search->counter->kind, figure).text, socket->local,
				socket->backlog > 0 ? "" : " to ",
				socket->backlog > 0 ? "" : socket->remote);
	return figure;
}

void blame_sockets(struct finding *finding, const struct checked_row *checked,
		   const enum counter_id by[2])
{
	struct socket_search search = { checked->diagnosis->figures, &counter_catalog[by[0]] };

	blame_descriptors(finding, checked->diagnosis, weigh_socket, &search);
}
