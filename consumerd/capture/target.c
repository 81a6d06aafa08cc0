// SPDX-License-Identifier: MIT
#include "consumerd/capture/target.h"

#include <signal.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/units.h"
#include "common/proc/cgroup.h"
#include "consumerd/capture/stacks.h"
#include "consumerd/session/budget.h"

/* Uprobes look at twice as many levels, for a daemon in a cgroup namespace. */
#define CGROUP_DEPTH_MAX 32
#define PERIOD_MS 100
#define LOW_LATENCY_PERIOD_MS 10
/* At most, since a scan holds up a reader that is behind. */
#define SCAN_EVERY (250 * MILLISECOND)

struct target *target_new(struct session *session)
{
	struct target *target = zalloc(sizeof(*target));

	target->spec = session->target_spec;
	target->session = session;
	return target;
}

int target_find(struct target *target)
{
	ACT_AS(&target->session->owner);
	int depth = 0, error;

	if (!target->cgroup)
		return 0;
	if (target->pid)
		return fail(-EINVAL, "a target is a process or a cgroup, but not both");
	error = cgroup_open(target->cgroup, &target->folder);
	if (!error && target->cgroup_id && target->cgroup_id != target->folder.id)
		return fail(-ESTALE,
			    "'%s' is another cgroup to the daemon; run wisp in the daemon's cgroup "
			    "namespace",
			    target->cgroup);
	for (const char *at = target->folder.path; at && (at = strchr(at, '/')); at++)
		if (++depth > CGROUP_DEPTH_MAX)
			return fail(-E2BIG, "'%s' is over %d levels deep; give a cgroup above it",
				    target->cgroup, CGROUP_DEPTH_MAX);
	return error;
}

void target_processes(const struct target *target, pid_list *processes)
{
	autofree pid_list found = {};

	if (target->cgroup)
		cgroup_all_processes(&target->folder, &found);
	else
		process_family(target->pid, &found);
	vector_for_each(pid, &found)
		if (*pid && *pid != getpid())
			*vector_add(processes) = *pid;
}

bool target_perf_has_cgroups(void)
{
	autotext struct text membership = {};

	if (!process_read(getpid(), "cgroup", &membership) &&
	    !cgroup_is_legacy(text_string(&membership), "perf_event"))
		return true;
	failure_set(0,
		    "perf cannot tell cgroups apart while its controller is mounted as cgroup v1");
	return false;
}

void target_free(struct target *target)
{
	cgroup_close(&target->folder);
	kernel_symbols_free(&target->kernel_symbols);
	free(target);
}

void target_scan(struct target *target, bool waiting)
{
	autofree pid_list processes = {};

	target->scanned_at = perf_reader_now(&target->reader);
	if (!target_is_host(&target->spec))
		target_processes(target, &processes);
	tasks_scan(&target->tasks, &processes, target->reader.sideband->done_until,
		   target->scanned_at, waiting);
}

void target_scan_host(struct target *target)
{
	perf_reader_flush(&target->reader);
	target->tasks.wants_host = true;
	target_scan(target, false);
}

static void after_sideband(struct perf_reader *reader, u64 now, bool flush)
{
	struct target *target = container_of(reader, struct target, reader);

	if (target->tasks.scan_due && (flush || now >= target->scanned_at + SCAN_EVERY))
		target_scan(target, false);
	if (target->sideband_event.per_thread || target->tasks.lost_until)
		tasks_poll_detached(&target->tasks, now, perf_reader_now(reader));
	tasks_sweep(&target->tasks, perf_reader_horizon(reader), now);
}

static void take_sideband(struct evlist *sideband, const struct perf_event_header *record)
{
	tasks_take(&sideband->target->tasks, record);
}

static void lose_sideband(struct evlist *sideband, u64 begin, u64 end)
{
	tasks_take_loss(&sideband->target->tasks, begin, end);
}

/* Without privileges, only the target's own threads can be watched. */
static int open_sideband(struct target *target, const char *what)
{
	struct evsel *event = &target->sideband_event;
	bool waiting = target->launched && !target->session->was_started;
	READER_GUARD(&target->reader);
	int error;

	*event = (struct evsel){ { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
				   .exclude_kernel = 1 },
				 what,
				 .auxiliary = true };
	tasks_ask_sideband(&event->attributes);
	target->sideband = (struct evlist){ .ring_size = perf_ring_size_within_share(
						    budget_sideband_ring(target->session)),
					    .take_other = take_sideband,
					    .overflowed = lose_sideband };
	error = evlist_open(&target->sideband, target, what);
	error = error ?: evlist_add(&target->sideband, event);
	if (error == -EACCES && target->pid && target->sideband.target) {
		event->per_thread = true;
		error = evlist_add(&target->sideband, event);
	}
	event->name = "processes";
	if (!error && target->cgroup)
		moves_watch(target);
	if (!error)
		target_scan(target, waiting);
	return error;
}

static void on_cpu_online(struct hotplug_listener *listener, u32 cpu, u64 age)
{
	struct target *target = container_of(listener, struct target, hotplug);
	u64 offline_at = age ? perf_reader_now(&target->reader) - age : 0;
	struct evlist *evlist;
	READER_GUARD(&target->reader);

	/* Tasks may have started on that CPU, unseen. */
	perf_reader_flush(&target->reader);
	evlist_cpu_online(&target->sideband, cpu, offline_at);
	target_scan(target, false);
	cds_list_for_each_entry(evlist, &target->evlists, link)
		if (evlist != &target->sideband)
			evlist_cpu_online(evlist, cpu, offline_at);
}

/* Without the module's symbols, its addresses would get a neighbour's names. */
static void on_module_loaded(struct hotplug_listener *listener)
{
	struct target *target = container_of(listener, struct target, hotplug);

	if (!target->stacks || !target->kernel_symbols.loaded)
		return;
	kernel_symbols_load(&target->kernel_symbols);
	target_restate(target);
}

static void stop_watching(struct target *target)
{
	hotplug_unlisten(&target->hotplug);
	evlist_close(&target->sideband);
	perf_reader_close(&target->reader);
	tasks_free(&target->tasks);
}

static int start_watching(struct target *target, const char *what)
{
	if (target->pid && kill(target->pid, 0) && errno == ESRCH)
		return fail(-ESRCH, "process %d has exited", target->pid);
	if (target->cgroup && !target_perf_has_cgroups())
		return -EOPNOTSUPP;
	target->hotplug = (struct hotplug_listener){ on_cpu_online, on_module_loaded };
	hotplug_listen(&target->hotplug);
	return open_sideband(target, what);
}

static int open_stacks(struct target *target, struct channel *channel)
{
	READER_GUARD(&target->reader);

	target->tasks.wants_mappings = true;
	return stacks_open(channel, &target->stacks);
}

int target_watch(struct target_watch *watch, struct channel *channel, const char *what)
{
	struct target *target = watch->target = channel->session->target;
	int error = 0;

	if (!target->watchers++) {
		CDS_INIT_LIST_HEAD(&target->evlists);
		tasks_init(&target->tasks, &target->spec);
		target->reader = (struct perf_reader){ after_sideband, PERIOD_MS };
		perf_reader_open(&target->reader, &target->tasks, channel->session->clock.cycles);
		error = start_watching(target, what);
	}
	if (watch->low_latency || watch->stacks)
		WRITE_ONCE(target->reader.period_ms, LOW_LATENCY_PERIOD_MS);
	if (watch->stacks && !target->stack_users++)
		error = error ?: open_stacks(target, channel);
	/* A profile's few samples can wait for a file to load, so its start need not. */
	if (!error && watch->stacks && channel_has_context(channel, WISP_CONTEXT_callstack_user))
		stacks_preload(target->stacks);
	if (error)
		target_unwatch(watch);
	return error;
}

void target_unwatch(struct target_watch *watch)
{
	struct target *target = steal(watch->target);
	KEEP_FAILURE();

	if (target && watch->stacks && !--target->stack_users)
		stacks_close(steal(target->stacks));
	if (target && !--target->watchers)
		stop_watching(target);
}

void target_flush(struct target *target)
{
	struct evlist *evlist;
	READER_GUARD(&target->reader);

	if (!target->watchers)
		return;
	perf_reader_flush(&target->reader);
	cds_list_for_each_entry(evlist, &target->evlists, link)
		evlist_review_threads(evlist, perf_reader_now(&target->reader), true);
	if (target->stacks)
		stacks_flush(target->stacks);
}

void target_restate(struct target *target)
{
	READER_GUARD(&target->reader);

	if (!target->stacks)
		return;
	perf_reader_flush(&target->reader);
	stacks_restate(target->stacks);
}
