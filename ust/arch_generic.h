/* SPDX-License-Identifier: MIT */
/* For an architecture without sequences of its own, where every writer claims a ring. */
#ifndef WISP_UST_ARCH_GENERIC_H
#define WISP_UST_ARCH_GENERIC_H

#include <unistd.h>

static inline long arch_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	int saved = errno;
	long result = syscall(number, a, b, c, d, e, f);

	if (result == -1)
		result = -errno;
	errno = saved;
	return result;
}

static inline struct rseq *arch_rseq(void)
{
	return NULL;
}

#define ARCH_READS_COUNTERS false
#define arch_read_counter(number) 0ULL
#define arch_commit_quick(...) false
#define arch_commit_pieces(...) false

#endif
