/* SPDX-License-Identifier: MIT */
/*
 * What the library keeps for each thread: its rseq area, and its contexts. Those are read from
 * the kernel when first wanted, and again after a fork or a change to any session.
 */
#ifndef WISP_UST_THREAD_H
#define WISP_UST_THREAD_H

#include "core/context.h"
#include "ust/libc.h"
#include "ust/process.h"

#define CONTEXT(name) (1ULL << WISP_CONTEXT_##name)
/* These are read together, and always first. */
#define IDENTITY_CONTEXTS (CONTEXT(vpid) | CONTEXT(vtid) | CONTEXT(procname) | CONTEXT(pthread_id))

struct thread {
	u8 vforked;	   /* the caller is a child of vfork, in this thread's place */
	u16 level;	   /* of the ring that it claimed last */
	struct rseq *rseq; /* NULL until the first careful write, or for good */
	u64 key;	   /* incarnation and generation at which the identity was read */
	u64 known;	   /* which contexts have been read since */
	struct wisp_context_values contexts;
	u64 slack;
};

/* A dynamic model would allocate on first use. */
extern __thread struct thread thread __attribute__((tls_model("initial-exec")));

static __always_inline bool thread_knows_identity(u32 generation)
{
	return thread.key == (READ_ONCE(*process->incarnation) | generation);
}

void thread_read_contexts(u64 wanted, u32 generation, const void *caller);

/* Makes `thread.contexts` current for the @wanted ones. */
static __always_inline void thread_update(u64 wanted, u32 generation, const void *caller)
{
	if (unlikely(wanted & ~thread.known || !thread_knows_identity(generation)))
		thread_read_contexts(wanted, generation, caller);
}

u32 thread_cpu(void);

/* The value with which this thread claims a ring. */
u64 thread_owner(u32 generation);

#endif
