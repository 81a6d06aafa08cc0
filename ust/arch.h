/* SPDX-License-Identifier: MIT */
/*
 * What each architecture provides: system calls, and the two restartable sequences that commit a
 * record. The kernel abandons a sequence when its thread is preempted, migrated or signalled, so
 * a thread that gets to the last store has had its CPU's ring to itself since the checks.
 *
 * Both begin and end alike:
 *
 *	if (rseq->cpu_id != cpu || *generation != expected generation || ring->count != count)
 *		return false;
 *	...stores where nobody looks...
 *	ring->count = count + 1;
 *	return true;
 *
 * Whatever the caller read from the ring after `count` is thereby known to be current, and the
 * generation says that the ring still belongs to the session that the caller meant.
 */
#ifndef WISP_UST_ARCH_H
#define WISP_UST_ARCH_H

#include <linux/audit.h>
#include <sys/syscall.h>

#include "core/ring.h"
#include "ust/libc.h"

struct commit {
	struct rseq *rseq;
	u32 cpu;
	u32 generation;
	const u32 *current_generation;
	struct wisp_ring *ring;
	u64 count;
};

struct piece {
	const void *from;
	u32 size;
	u32 filler; /* replaces NUL bytes: another thread may shorten a string that we copy */
};

/*
 * arch_commit_quick(commit, at, header, context, context_size, fields, size, mark)
 *
 *	*(u64 *)at = header;
 *	copy context, then fields, after the short header, in whole words;
 *	ring->mark[~count & 1] = mark;
 *
 * arch_commit_pieces(commit, seal_at, seal, at, pieces, end, mark)
 *
 *	*seal_at = *seal;
 *	for (piece = pieces; piece < end; at += piece++->size)
 *		copy piece to at;
 *	ring->mark[~count & 1] = mark;
 */
#ifdef __x86_64__
#include "ust/arch_x86_64.h"
#else
#include "ust/arch_arm64.h"
#endif

#endif
