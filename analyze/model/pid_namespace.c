// SPDX-License-Identifier: MIT
/*
 * Links a thread that kernel events identify to its ids in a pid namespace. If a program's events
 * have already created an inner thread with those ids (identity.c), the two are merged.
 */
#include "analyze/model/analysis.h"
#include "common/proc/namespace.h"

/* @inner survives, because listeners have already keyed more state by it. */
static void merge_processes(struct process *inner, struct process *outer)
{
	struct thread *thread;

	if (inner == outer)
		return;
	inner->pid = outer->pid;
	inner->parent = outer->parent ?: inner->parent;
	inner->living += outer->living;
	inner->traced_in = max(inner->traced_in, outer->traced_in);
	inner->is_tracer |= outer->is_tracer;
	inner->leader = outer->leader;
	while ((thread = outer->threads)) {
		outer->threads = thread->sibling;
		thread->sibling = inner->threads;
		thread->process = inner;
		inner->threads = thread;
	}
	for (thread = inner->threads; thread; thread = thread->sibling)
		thread->pid = inner->pid;
}

/* Likewise @inner survives, and takes over the state that kernel events gave @outer. */
static struct thread *merge_threads(struct analysis *analysis, struct thread *inner,
				    struct thread *outer)
{
	struct thread own = *inner;

	*inner = *outer;
	inner->process = own.process;
	inner->sibling = own.sibling;
	inner->pid = own.pid;
	inner->last_seen = max(own.last_seen, outer->last_seen);
	if (inner->process->leader == outer)
		inner->process->leader = inner;
	inner->process->traced_in = max(inner->process->traced_in, outer->process->traced_in);
	inner->process->living -= outer->exiting && inner->process->living;
	schedule_replace(outer, inner);
	thread_retire(analysis, outer);
	thread_register(analysis, inner, 0, inner->tid);
	return inner;
}

struct thread *thread_set_inner_ids(struct analysis *analysis, struct thread *thread, u32 namespace,
				    u32 inner_tid, u32 inner_pid)
{
	struct thread *inner;

	if (!inner_tid || !tid_is_real(thread->tid))
		return thread;
	if (!namespace && inner_tid == thread->tid)
		return thread;
	if (namespace == FIRST_PID_NAMESPACE) {
		thread->inner_tid = inner_tid;
		return thread;
	}
	namespace = namespace ?: thread->namespace ?: UNKNOWN_NAMESPACE;
	if (inner_pid && thread->process->leader != thread && !thread->process->leader->inner_tid)
		thread_set_inner_ids(analysis, thread->process->leader, namespace, inner_pid,
				     inner_pid);
	inner = thread_find(analysis, thread->host, namespace, inner_tid);
	if (inner && inner != thread && inner->is_inner && !inner->exiting) {
		/* Namespace numbers are reused too, so @inner may be an older thread. */
		bool is_same = inner->last_seen >= thread->born;

		if (is_same && inner_tid == inner_pid)
			merge_processes(inner->process, thread->process);
		if (is_same && inner->last_seen)
			thread = merge_threads(analysis, inner, thread);
		else
			thread_retire(analysis, inner);
	}
	thread->inner_tid = inner_tid;
	thread->namespace = namespace;
	thread_register(analysis, thread, namespace, inner_tid);
	return thread;
}
