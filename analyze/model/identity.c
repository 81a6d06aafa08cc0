// SPDX-License-Identifier: MIT
/*
 * Finds the thread of each event. Kernel events have global thread ids, but a program's events have
 * only the ids of its pid namespace. The two are matched by a kernel event that has both, or by
 * which thread the scheduler says is running on the CPU of a program's event. Until then, a thread
 * in a container is an "inner" thread, and is never confused with the host's thread of that number.
 */
#include "analyze/model/analysis.h"
#include "common/proc/namespace.h"

struct event_ids {
	u32 tid;
	u32 pid; /* 0 if the event does not say */
	u32 namespace;
};

/* Prefers an exec's or exit's own fields to a context, which may describe the daemon. */
static const struct field *find_inner(const struct event_class *class, const char *name)
{
	return names_match("sched_process_{exec,exit}", class->name) ? class_lookup(class, name) :
								       class_context(class, name);
}

void identity_find(struct analysis *analysis, struct identity *identity,
		   const struct event_class *class)
{
	const struct field *name = class_context(class, "procname");
	const char *domain = schema_setting(class->schema, "domain");

	*identity = (struct identity){
		.host = host_of(analysis, class->schema),
		.tid = class_context(class, "tid"),
		.pid = class_context(class, "pid"),
		.inner_tid = find_inner(class, "vtid"),
		.inner_pid = find_inner(class, "vpid"),
		.namespace = find_inner(class, "pid_ns"),
		.name = name && name->form == FORM_TEXT ? name : NULL,
		/* A thread that moves itself is already there, but the event is the news. */
		.cgroup = string_is(class->name, "cgroup_attach_task") ?
				  NULL :
				  class_context(class, "cgroup"),
		.ownerless =
			names_match("counters:* count:* symbols:function *statedump_kernel_symbol",
				    class->name),
		.from_program = names_match(CALL_ENTRIES, class->name) ||
				(string_is(domain, "ust") &&
				 !names_match("symbols:* profile:*", class->name)),
	};
	identity->is_about_thread = names_match("symbols:* count:* *statedump*", class->name) &&
				    schema_setting(class->schema, "producer_name");
	if (names_match("kernel probes profile symbols", basename(class->schema->folder)))
		identity->implied_namespace = identity->host->daemon_namespace;
	if (names_match("sched_process_{exec,exit}", class->name)) {
		identity->tid = class_field(class, "tid") ?: identity->tid;
		identity->old_tid = class_field(class, "old_tid");
	}
}

static bool is_leaving_leader(const struct thread *thread)
{
	return thread->exiting && thread->process->leader == thread;
}

/*
 * When a non-leader calls exec, it swaps ids with the leader, and no event says so. The swap shows
 * when the thread running on a CPU appears under its sibling's id.
 */
struct thread *thread_on_cpu(struct analysis *analysis, struct host *host, struct cpu *cpu, u32 tid)
{
	struct thread *running = cpu->running, *named;

	if (running && running->tid == tid && !running->exiting)
		return running;
	named = thread_find(analysis, host, 0, tid);
	if (named && running && named != running && named->process == running->process &&
	    named->exiting != running->exiting &&
	    (is_leaving_leader(named) || is_leaving_leader(running))) {
		thread_become_leader(analysis, named->exiting ? running : named);
		return running;
	}
	named = named && !named->dead ? named : thread_begin(analysis, host, 0, tid);
	/* If there was no switch since an inner thread's event, this is the same thread. */
	if (!running && tid && cpu->latest && cpu->latest->is_inner && !cpu->latest->exiting &&
	    !named->inner_tid &&
	    schedule_no_switch_since(analysis, host, cpu, cpu->latest->last_seen))
		return thread_set_inner_ids(
			analysis, named, cpu->latest->namespace, cpu->latest->inner_tid,
			cpu->latest->pid == NO_ID ? 0 : cpu->latest->process->leader->inner_tid);
	return named;
}

/*
 * Whether the thread's id has been reused, without a fork in the trace. A pid equal to the tid is
 * no proof, as perf reports that for a thread that has almost exited.
 */
static bool is_id_reused(const struct analysis *analysis, const struct thread *thread,
			 const struct identity *identity, u32 pid)
{
	if (thread->exiting)
		return identity->from_program;
	return pid && thread->pid != NO_ID && thread->pid != pid &&
	       (identity->from_program || pid != thread->tid ||
		!no_hole_on_host(analysis->threads.lives, thread->host, thread->last_seen));
}

static struct thread *assign_process(struct analysis *analysis, const struct identity *identity,
				     struct thread *thread, u32 namespace, struct event_ids ids)
{
	if (is_id_reused(analysis, thread, identity, thread->is_inner || !namespace ? ids.pid : 0))
		thread = thread_begin(analysis, identity->host, namespace, ids.tid);
	if (ids.pid && thread->pid == NO_ID && !thread->exiting)
		thread_join(thread, process_get(analysis, identity->host, namespace, ids.pid));
	return thread;
}

static struct thread *find_caller(struct analysis *analysis, struct host *host, struct cpu *cpu,
				  u32 tid, u32 old_tid)
{
	struct thread *caller = thread_find(analysis, host, 0, old_tid);

	/* Once the ids have been swapped, @old_tid belongs to the former leader or a new thread. */
	if (!caller || caller->exiting || (cpu->running && cpu->running->tid == tid) || !tid ||
	    !old_tid) {
		caller = thread_on_cpu(analysis, host, cpu, tid);
		return caller->exiting ? thread_begin(analysis, host, 0, tid) : caller;
	}
	if (tid != old_tid) {
		thread_join(caller, process_get(analysis, host, 0, tid));
		thread_become_leader(analysis, caller);
	}
	return caller;
}

static __always_inline u32 namespace_of(const struct identity *identity, const struct event *event)
{
	return identity->namespace ? event_integer(event, identity->namespace) :
				     identity->implied_namespace;
}

static struct event_ids inner_ids(const struct identity *identity, const struct event *event)
{
	return (struct event_ids){ event_integer(event, identity->inner_tid ?: identity->inner_pid),
				   event_integer(event, identity->inner_pid),
				   namespace_of(identity, event) };
}

static __noinline struct thread *find_by_global_id(struct analysis *analysis,
						   const struct identity *identity,
						   const struct event *event, struct cpu *cpu)
{
	struct event_ids ids = { event_integer(event, identity->tid ?: identity->pid),
				 event_integer(event, identity->pid) };
	struct event_ids inner = inner_ids(identity, event);
	struct thread *thread;

	if (identity->old_tid)
		thread = find_caller(analysis, identity->host, cpu, ids.tid,
				     event_integer(event, identity->old_tid));
	else
		thread = thread_on_cpu(analysis, identity->host, cpu, ids.tid);
	if (!tid_is_real(ids.tid))
		return thread;
	/* If the inner tid equals the global one, the inner pid does too. */
	if (!identity->pid && inner.tid == ids.tid)
		ids.pid = inner.pid;
	thread = assign_process(analysis, identity, thread, 0, ids);
	return identity->inner_tid ? thread_set_inner_ids(analysis, thread, inner.namespace,
							  inner.tid, inner.pid) :
				     thread;
}

/* The thread running on the CPU, if the scheduler's events are complete for it; or NULL. */
static struct thread *owner_of(const struct cpu *cpu)
{
	struct thread *thread = cpu->running;

	return thread && thread_is_traced(thread) ? thread : NULL;
}

/*
 * For an event without a namespace: whether it may belong to the host's thread of that id. It may
 * if that thread is runnable, since clocks differ slightly, or has had such events before.
 */
static bool may_be_meant(const struct thread *named, u32 pid)
{
	return named && !named->exiting &&
	       (named->state == STATE_RUNNABLE || named->inner_tid == named->tid) &&
	       (!pid || named->pid == NO_ID || named->pid == pid);
}

static bool is_owner(const struct analysis *analysis, const struct thread *owner,
		     struct event_ids ids)
{
	const struct thread *named;

	if (!owner || !owner->tid || owner->exiting)
		return false;
	if (owner->inner_tid)
		return owner->inner_tid == ids.tid;
	named = thread_find(analysis, owner->host, ids.namespace, ids.tid);
	if (ids.namespace)
		return !named || named->is_inner || named->exiting ||
		       owner->born > named->last_seen;
	return owner->tid == ids.tid || !may_be_meant(named, ids.pid);
}

static struct thread *find_process_inside(struct analysis *analysis, struct thread *thread,
					  struct event_ids ids)
{
	const struct thread *leader =
		thread_find(analysis, thread->host, thread->namespace, ids.pid);

	if (thread->pid == NO_ID && leader && !leader->is_inner &&
	    thread->namespace != UNKNOWN_NAMESPACE)
		thread_join(thread, leader->process);
	return thread;
}

static __noinline struct thread *find_by_inner_id(struct analysis *analysis,
						  const struct identity *identity,
						  const struct event *event, struct cpu *cpu)
{
	struct event_ids ids = inner_ids(identity, event);
	struct thread *thread = owner_of(cpu);
	u32 namespace = ids.namespace == FIRST_PID_NAMESPACE ? 0 : ids.namespace;

	if (ids.namespace != FIRST_PID_NAMESPACE && is_owner(analysis, thread, ids)) {
		thread = thread_set_inner_ids(analysis, thread, namespace, ids.tid, ids.pid);
		if (thread->namespace)
			return find_process_inside(analysis, thread, ids);
	}
	thread = thread_find(analysis, identity->host,
			     ids.namespace ? namespace : UNKNOWN_NAMESPACE, ids.tid);
	if (thread && !thread->exiting && !thread->is_inner && !ids.namespace &&
	    !may_be_meant(thread_find(analysis, identity->host, 0, ids.tid), ids.pid))
		return thread;
	if (!namespace)
		thread = thread_get(analysis, identity->host, ids.tid);
	else if (!thread || thread->dead)
		thread = thread_begin(analysis, identity->host, namespace, ids.tid);
	if (!tid_is_real(ids.tid))
		return thread;
	if (thread->is_inner && thread->pid != NO_ID &&
	    thread->process->leader->inner_tid == ids.pid)
		ids.pid = 0;
	thread = assign_process(analysis, identity, thread, namespace, ids);
	thread->inner_tid = ids.tid;
	return thread;
}

static __always_inline bool has_global_id(const struct thread *thread,
					  const struct identity *identity,
					  const struct event *event)
{
	u32 inner_tid = event_integer(event, identity->inner_tid);

	if (thread->tid != (u32)event_integer(event, identity->tid) || thread->is_inner ||
	    (identity->pid && thread->pid != (u32)event_integer(event, identity->pid)) ||
	    identity->old_tid)
		return false;
	if (identity->namespace)
		return inner_tid == thread->inner_tid && thread->namespace != UNKNOWN_NAMESPACE;
	return !inner_tid || inner_tid == thread->inner_tid ||
	       (inner_tid == thread->tid && thread->pid != NO_ID);
}

static __always_inline bool has_inner_id(const struct thread *thread, const struct cpu *cpu,
					 const struct identity *identity, const struct event *event)
{
	u32 namespace = namespace_of(identity, event);

	return thread->inner_tid == (u32)event_integer(event, identity->inner_tid) &&
	       (!namespace || namespace == (thread->namespace ?: FIRST_PID_NAMESPACE)) &&
	       (thread->namespace || !identity->inner_pid ||
		thread->pid == (u32)event_integer(event, identity->inner_pid)) &&
	       !(thread->is_inner && cpu->running);
}

static struct thread *find_without_id(struct analysis *analysis, const struct identity *identity,
				      const struct event *event, struct cpu *cpu)
{
	if (!identity->ownerless && owner_of(cpu))
		return cpu->running;
	if (identity->pid)
		return find_by_global_id(analysis, identity, event, cpu);
	if (identity->inner_pid)
		return find_by_inner_id(analysis, identity, event, cpu);
	if (cpu->latest && cpu->latest->tid == NO_ID)
		return cpu->latest;
	return thread_get(analysis, identity->host, NO_ID);
}

struct thread *thread_identify(struct analysis *analysis, const struct identity *identity,
			       const struct event *event)
{
	struct cpu *cpu = unlikely(identity->is_about_thread) ?
				  &identity->host->no_cpu :
				  host_cpu(identity->host, event->cpu);
	struct thread *thread = cpu->latest;
	bool usable = thread && !thread->exiting;

	if (identity->tid) {
		if (!usable || !has_global_id(thread, identity, event))
			thread = find_by_global_id(analysis, identity, event, cpu);
	} else if (identity->inner_tid) {
		if (!usable || !has_inner_id(thread, cpu, identity, event))
			thread = find_by_inner_id(analysis, identity, event, cpu);
	} else {
		thread = find_without_id(analysis, identity, event, cpu);
	}
	if ((thread->tid != NO_ID || !usable) && !identity->is_about_thread)
		cpu->latest = thread;
	/* A live reader may get one stream late, with what is no longer true of the thread. */
	if (unlikely(event->time < thread->last_seen))
		return thread;
	thread->last_seen = event->time;
	if (identity->name)
		thread_rename(analysis, thread, event_bytes(event, identity->name));
	if (unlikely(identity->cgroup) &&
	    event_integer(event, identity->cgroup) != thread->cgroup_id)
		thread_note_cgroup(analysis, thread, event_integer(event, identity->cgroup));
	return thread;
}
