/* SPDX-License-Identifier: MIT */
/*
 * What each architecture provides: system calls, and the restartable sequences that commit a record
 * or count a hit. The kernel abandons a sequence when its thread is preempted, migrated or
 *signalled, so a thread that gets to the last store has had its CPU's ring to itself since the
 *checks.
 *
 * Those for records begin and end alike:
 *
 *	if (rseq->cpu_id != cpu || *generation != expected generation || ring->count != count)
 *		return false;
 *	...stores that no reader can see yet...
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

#include "core/tally.h"
#include "ust/libc.h"

struct commit {
	struct rseq *rseq;
	u32 cpu;
	u32 generation;
	const u32 *current_generation;
	struct wisp_ring *ring;
	u64 count;
};

struct record_piece {
	const void *from;
	u32 size;
	u32 filler; /* replaces NUL bytes: another thread may shorten a string that we copy */
};

_Static_assert(offsetof(struct rseq, cpu_id) == 4 && offsetof(struct rseq, rseq_cs) == 8 &&
		       offsetof(struct wisp_ring, mark) == 8 && sizeof(struct wisp_mark) == 16 &&
		       sizeof(struct wisp_seal) == 32 && sizeof(struct record_piece) == 16,
	       "the assembly has these numbers in it");

/* clang-format off */
/* The struct rseq_cs, at label 9, of a sequence from label 1 to label 2 that aborts to label 8. */
#define SEQUENCE_DESCRIPTOR \
	".pushsection __rseq_cs, \"aw\"\n\t" \
	".balign 32\n" \
	"9:	.long	0, 0\n\t" \
	".quad	1f, 2f - 1f, 8f\n\t" \
	".popsection\n\t"
/* clang-format on */

/* In a build for the tests, the thread takes a SIGTRAP after this many STEP() instructions. */
#ifdef WISP_INJECT
__attribute__((weak, visibility("default"))) u64 wisp_inject_countdown;
#else
#define STEP(instruction) instruction "\n\t"
#define STEP_CLOBBERS
#endif

/*
 * arch_commit_fast(commit, at, header, context, context_size, fields, size, mark)
 *
 *	*(u64 *)at = header;
 *	copy context, then fields, after the short header, and up to WISP_RING_SLACK bytes more;
 *	ring->mark[~count & 1] = mark;
 *
 * arch_commit_pieces(commit, seal_at, seal, at, pieces, end, mark)
 *
 *	*seal_at = *seal;
 *	for (piece = pieces; piece < end; at += piece++->size)
 *		copy piece to at;
 *	ring->mark[~count & 1] = mark;
 *
 * arch_commit_hit(commit, hits_at, hits, figures_at, figures) begins as those do, and then:
 *
 *	if (*hits_at != hits)
 *		return false;
 *	*figures_at = figures;
 *	*hits_at = hits + 1;
 */
#ifdef __x86_64__
#include "ust/arch_x86_64.h"
#else
#include "ust/arch_arm64.h"
#endif

#endif
