/* SPDX-License-Identifier: MIT */
/*
 * The library's state for each thread: its rseq area, and a cache of its contexts. A context is
 * read from the kernel when it is first wanted, and again after a fork, a change to any session, or
 * a call that changes it (ust/interpose.h). If the library cannot wrap those calls, as in a static
 * program, the contexts that they can change are read for every event.
 */
#ifndef WISP_UST_THREAD_H
#define WISP_UST_THREAD_H

#include "core/context.h"
#include "ust/libc.h"
#include "ust/process.h"

#define CONTEXT(name) (1ULL << WISP_CONTEXT_##name)
#define FROM_TO(first, last) (2 * CONTEXT(last) - CONTEXT(first))
/* These are read together, and always first. */
#define IDENTITY_CONTEXTS FROM_TO(pid_ns, pthread_id)

#define CREDENTIAL_CONTEXTS FROM_TO(vuid, vsgid)
#define NAMESPACE_CONTEXTS (FROM_TO(cgroup_ns, uts_ns) | CONTEXT(pid_ns))
/* A thread never leaves its pid namespace. */
#define CHANGING_CONTEXTS \
	((CONTEXT(procname) | CREDENTIAL_CONTEXTS | NAMESPACE_CONTEXTS) & ~CONTEXT(pid_ns))

struct traced_thread {
	u8 vforked;	   /* the caller is a child of vfork, in this thread's place */
	u8 cloned;	   /* a child of clone may be using all this too, at the same time */
	u8 no_syscalls;	   /* it may make no system call */
	u8 no_clock;	   /* it may not read a clock either */
	u16 level;	   /* of the ring that it claimed last */
	u16 named_at;	   /* 1 more than how many threads had been renamed when it read its name */
	struct rseq *rseq; /* NULL until the first slow write, or for good */
	u32 *hazard;	   /* see ust/arena.h; NULL until its first filter */
	u64 key;	   /* epoch and generation at which the identity was read */
	u64 known;	   /* which contexts have been read since */
	struct wisp_context_values contexts;
	u8 slack[WISP_RING_SLACK];
};

/* A dynamic model would allocate on first use. */
extern __thread struct traced_thread thread __attribute__((tls_model("initial-exec")));

static __always_inline bool thread_knows_identity(u32 generation)
{
	return thread.key == (READ_ONCE(*process->epoch) | generation);
}

void thread_read_contexts(u64 wanted, u32 generation, const void *caller);

static __always_inline bool thread_knows(u64 wanted, u32 generation)
{
	return !(wanted & ~thread.known) && thread_knows_identity(generation);
}

/* Makes `thread.contexts` current for the @wanted ones. */
static __always_inline void thread_update(u64 wanted, u32 generation, const void *caller)
{
	if (unlikely(!thread_knows(wanted, generation)))
		thread_read_contexts(wanted, generation, caller);
}

/* Bypasses the cache, which a `cloned` thread shares with another. */
void thread_read_contexts_into(struct wisp_context_values *values, u64 wanted, const void *caller);

/* The contexts that may be cached. */
u64 thread_lasting_contexts(void);
/* Says that the wrappers are in place, and will call thread_contexts_changed(). */
void thread_trust_contexts(void);
void thread_contexts_changed(u64 contexts);
/* Saves values for all threads to use once a seccomp filter forbids reading them. */
void thread_remember_contexts(void);

/* Sets `thread.rseq` and returns it. NULL if the kernel might not guard the caller's sequences. */
struct rseq *thread_find_rseq(void);
/* Call it with true in a child of vfork, and with false in the parent once that resumes. */
void thread_set_vforked(bool vforked);
/* Call it before any other kind of clone. */
void thread_expect_clone(u64 flags);

u32 thread_cpu(void);

/* The value with which this thread claims a ring. */
u64 thread_owner(u32 generation);

#endif
