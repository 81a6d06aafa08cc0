// SPDX-License-Identifier: MIT
/* Tracks forks, execs and exits, and the system call that each thread is in. */
#include "analyze/model/analysis.h"
#include "core/fetch.h"

#define NAMELESS "?"

struct thread *thread_find(const struct analysis *analysis, const struct host *host, u32 namespace,
			   u32 tid)
{
	struct tid_key key = { host->index, namespace, tid };
	struct thread **known = map_look(&analysis->threads.by_id, key);

	return known ? *known : NULL;
}

void thread_register(struct analysis *analysis, struct thread *thread, u32 namespace, u32 tid)
{
	struct tid_key key = { thread->host->index, namespace, tid };

	*pool_map_get(&analysis->pool, &analysis->threads.by_id, key, struct thread *) = thread;
}

static void thread_exit(struct thread *thread)
{
	thread->process->living -= !thread->exiting && thread->process->living;
	thread->exiting = true;
}

void thread_retire(struct analysis *analysis, struct thread *thread)
{
	thread_exit(thread);
	schedule_note_missing_event(analysis, thread);
	thread->dead = true;
}

struct thread *thread_begin(struct analysis *analysis, struct host *host, u32 namespace, u32 tid)
{
	struct thread *earlier = thread_find(analysis, host, namespace, tid);
	struct {
		struct thread thread;
		struct process process;
	} *life = pool_alloc(&analysis->pool, sizeof(*life));
	struct thread *thread = &life->thread;

	if (earlier)
		thread_retire(analysis, earlier);
	life->process = (struct process){ tid, .living = 1, .leader = thread, .threads = thread };
	*thread = (struct thread){
		.tid = tid,
		.pid = tid ? NO_ID : 0,
		.inner_tid = namespace ? tid : 0,
		.namespace = namespace,
		.is_inner = namespace,
		.name = analysis_name(analysis, span_of(tid ? NAMELESS : "idle")),
		.host = host,
		.process = &life->process,
		.call_checked = analysis->now,
	};
	*pool_vector_add(&analysis->pool, &analysis->threads.all) = thread;
	thread_register(analysis, thread, namespace, tid);
	return thread;
}

struct thread *thread_get(struct analysis *analysis, struct host *host, u32 tid)
{
	struct thread *known = thread_find(analysis, host, 0, tid);

	return known && !known->dead ? known : thread_begin(analysis, host, 0, tid);
}

/* A main thread's id is not reused while its process lives, even after that thread exits. */
struct process *process_get(struct analysis *analysis, struct host *host, u32 namespace, u32 pid)
{
	struct thread *leader = thread_find(analysis, host, namespace, pid);

	if (!leader || leader->process->leader != leader)
		leader = thread_begin(analysis, host, namespace, pid);
	leader->pid = leader->process->pid;
	return leader->process;
}

/* A thread that is already in another multi-threaded process stays there. */
void thread_join(struct thread *thread, struct process *process)
{
	struct process *own = thread->process;

	if (own != process) {
		if (own->threads != thread || thread->sibling)
			return;
		process->traced_in = max(process->traced_in, own->traced_in);
		process->living += !thread->exiting;
		own->threads = NULL;
		thread->sibling = process->threads;
		process->threads = thread;
		thread->process = process;
	}
	thread->pid = process->pid;
}

void thread_rename(struct analysis *analysis, struct thread *thread, struct span name)
{
	bool is_comm = name.size == sizeof(thread->comm);

	/* Nearly every event repeats the same name. */
	if (is_comm && !memcmp(thread->comm, name.bytes, sizeof(thread->comm)))
		return;
	if (is_comm)
		memcpy(thread->comm, name.bytes, sizeof(thread->comm));
	name.size = strnlen(name.bytes, name.size);
	if (!thread->tid || !name.size ||
	    (name.size == strlen(WISP_UNKNOWN) && !memcmp(name.bytes, WISP_UNKNOWN, name.size)) ||
	    (!strncmp(thread->name, name.bytes, name.size) && !thread->name[name.size]))
		return;
	thread->name = analysis_name(analysis, name);
	if (!is_comm)
		memset(thread->comm, 0, sizeof(thread->comm));
}

const char *process_name(const struct process *process)
{
	if (string_is(process->leader->name, NAMELESS) && process->threads)
		return process->threads->name;
	return process->leader->name;
}

/* The former leader may still have to leave its CPU, and does so under the caller's id. */
void thread_become_leader(struct analysis *analysis, struct thread *caller)
{
	struct thread *former = caller->process->leader;

	thread_exit(former);
	thread_register(analysis, former, 0, caller->tid);
	thread_register(analysis, caller, 0, former->tid);
	if (caller->namespace)
		thread_register(analysis, former, caller->namespace, caller->inner_tid);
	if (former->namespace)
		thread_register(analysis, caller, former->namespace, former->inner_tid);
	caller->tid = former->tid;
	caller->inner_tid = former->inner_tid;
	caller->process->leader = caller;
}

enum {
	CHILD_TID,
	CHILD_PID,
	CHILD_NAME,
	CHILD_NAMESPACE,
	CHILD_INNER_TID,
	CHILD_INNER_PID,
};

/*
 * Without the module, `child_pid` is in the daemon's namespace. So it is trusted only if it equals
 * the child's tid or the parent's pid.
 */
static void on_fork(void *analysis, const struct hit *hit)
{
	struct thread *parent = hit->thread, *child;
	u32 tid = hit_integer(hit, CHILD_TID), pid = hit_integer(hit, CHILD_PID);

	if (!tid_is_real(tid) || tid == parent->tid)
		return;
	child = thread_begin(analysis, hit->host, 0, tid);
	child->born = hit->time;
	child->cgroup_id = parent->cgroup_id;
	child->cgroup = parent->cgroup;
	child->process->parent = parent->process;
	if (hit->host->traces_children && thread_is_traced(parent))
		thread_mark_traced(child);
	if (pid == tid)
		child->pid = pid;
	else if (pid && pid == parent->pid)
		thread_join(child, parent->process);
	thread_rename(analysis, child, hit_text(hit, CHILD_NAME));
	thread_set_inner_ids(analysis, child, hit_integer(hit, CHILD_NAMESPACE),
			     hit_integer(hit, CHILD_INNER_TID), hit_integer(hit, CHILD_INNER_PID));
}

static void on_thread_exit(void *analysis, const struct hit *hit)
{
	struct process *process = hit->thread->process;

	if (!tid_is_real(hit->thread->tid))
		return;
	thread_exit(hit->thread);
	/* Trust `group_dead` if present, since the trace may not show all the threads. */
	if (hit->fields[0] && hit->thread->pid != NO_ID)
		process->living = hit_integer(hit, 0) ? 0 : max(process->living, 1U);
}

/* By now the caller is the leader, and the process's only thread. */
static void on_exec(void *analysis, const struct hit *hit)
{
	struct thread *thread = hit->thread;
	struct process *process = thread->process;
	struct span path = hit_text(hit, 0);
	const char *slash = memrchr(path.bytes, '/', path.size);
	const char *name = slash ? slash + 1 : path.bytes;

	for (struct thread *other = process->threads; other; other = steal(other->sibling))
		if (other != thread && !other->exiting)
			thread_retire(analysis, other);
	process->threads = thread;
	process->living = 1;
	process->execs++;
	thread->pid = process->pid;
	if (!hit->fields[1])
		thread_rename(analysis, thread,
			      (struct span){ name, path.bytes + path.size - name });
}

/* The state dump reads /proc slightly late, so it only fills in what is unknown. */
static void on_state_dump(void *analysis, const struct hit *hit)
{
	u32 namespace = hit->host->daemon_namespace;
	u32 tid = hit_integer(hit, 0), pid = hit_integer(hit, 1), parent = hit_integer(hit, 3);
	struct thread *thread = thread_find(analysis, hit->host, namespace, tid);

	if (!tid || !pid || (thread && thread->exiting))
		return;
	thread = thread ?: thread_begin(analysis, hit->host, namespace, tid);
	if (thread->pid == NO_ID)
		thread_join(thread, process_get(analysis, hit->host, namespace, pid));
	if (thread->last_seen <= hit->time)
		thread_rename(analysis, thread, hit_text(hit, 2));
	if (!thread->process->parent && parent != pid)
		thread->process->parent = process_get(analysis, hit->host, namespace, parent);
}

static void on_call_entry(void *analysis, const struct hit *hit)
{
	struct thread *thread = hit->thread;

	thread->call = hit_short_name(hit, "_entry_");
	thread->call_time = thread->call_checked = hit->time;
	thread->in_call = true;
}

/* An exit whose entry is not in the trace must not be taken for the end of an earlier call. */
static void on_call_exit(void *state, const struct hit *hit)
{
	struct analysis *analysis = state;
	const char *name = hit_short_name(hit, "_exit_");
	struct thread *thread = hit->thread;

	thread->call_is_uncertain = thread->tid == NO_ID || !thread_call_is_known(analysis, thread);
	if (!thread->in_call || thread->call != name || thread->call_is_uncertain)
		thread->call_time = 0;
	analysis->threads.lacks_ids |=
		thread->tid == NO_ID && !host_has(hit->host, RECORDED_SWITCHES);
	thread->call = name;
	thread->call_checked = hit->time;
	thread->in_call = false;
}

void threads_listen(struct analysis *analysis)
{
	analysis->threads.lives = hole_index_new(analysis, "sched_process_{fork,exit}", NEED_PAIRS);
	analysis->threads.calls = hole_index_new(analysis, CALL_ENTRIES " " CALL_EXITS, NEED_PAIRS);
	analysis_listen(analysis, analysis,
			HANDLE_ALL("sched_process_fork", on_fork, "child_tid", "child_pid",
				   "child_comm", "child_pid_ns", "child_vtid", "child_vpid"),
			HANDLE_ALL("sched_process_exit", on_thread_exit, "group_dead"),
			HANDLE_ALL("sched_process_exec", on_exec, "filename", "$ctx.procname"),
			HANDLE_ALL("lttng_statedump_process_state", on_state_dump, "tid", "pid",
				   "name", "ppid"),
			HANDLE_ALL("lttng_statedump_end", traced_add_descendants),
			HANDLE_ALL(CALL_ENTRIES, on_call_entry),
			HANDLE_ALL(CALL_EXITS, on_call_exit));
}

void threads_catch_up(struct threads *threads)
{
	vector_for_each(each, &threads->all) {
		struct thread *thread = *each;

		if (!tid_is_real(thread->tid))
			continue;
		thread->process->last_seen = max(thread->process->last_seen, thread->last_seen);
		thread->host->last_seen = max(thread->host->last_seen, thread->last_seen);
	}
}

u64 thread_known_until(const struct thread *thread)
{
	const struct host *host = thread->host;

	if (thread->process->last_seen == host->last_seen ||
	    (host_has(host, RECORDED_EXITS) && !thread->is_inner && thread_is_traced(thread)))
		return host->now;
	return thread->process->last_seen;
}
