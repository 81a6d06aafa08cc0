/* SPDX-License-Identifier: MIT */
/*
 * How large each of a session's rings is: as the user said, or as the session's `--memory` allows,
 * or as suits the host. The budget covers the channels' rings, the kernel's rings that feed them,
 * and the small ones for the sideband, for symbols and for the state dump.
 */
#ifndef WISP_CONSUMERD_SESSION_BUDGET_H
#define WISP_CONSUMERD_SESSION_BUDGET_H

#include "consumerd/session/session.h"

/* Shapes the rings of a channel that is not yet in its session. A @size or @count may be 0. */
int budget_shape(struct channel *channel, s64 size, s64 count);

/* For a channel that has turned out to count, and has no feeds. */
void budget_shape_counting(struct channel *channel);

/* Before a session's first start, when all its channels are known: gives each an equal share. */
int budget_share_out(struct session *session);

/* After a change that needs more rings: whether the session still fits its `--memory`. */
int budget_check(const struct session *session);

/* What the session's rings take once every CPU has written. */
u64 budget_used(const struct session *session);

enum staging {
	STAGING_PLAIN,
	STAGING_STACKS,
	STAGING_PROFILE,
};

/* For a source that the perf reader feeds: a perf ring's bytes, and the shape of its own buffer. */
u64 budget_staging_ring(const struct channel *channel, enum staging contents);
struct wisp_geometry budget_own_rings(const struct channel *channel);
/* The bytes of the BPF ring that all CPUs share for a channel's uprobes. */
u64 budget_bpf_ring(const struct channel *channel);

struct wisp_geometry budget_row_rings(const struct channel *channel);
u64 budget_sideband_ring(const struct session *session);
struct wisp_geometry budget_symbol_rings(const struct session *session);
struct wisp_geometry budget_statedump_ring(const struct session *session);

#endif
