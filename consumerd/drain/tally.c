// SPDX-License-Identifier: MIT
#include "consumerd/drain/tally.h"

#include "common/base/memory.h"
#include "consumerd/drain/topology.h"

struct tally *tallies_new(void)
{
	return zalloc_apart(struct tally, topology()->groups);
}

void totals_add(struct totals *totals, struct totals more)
{
	__atomic_add_fetch(&totals->events, more.events, __ATOMIC_RELAXED);
	__atomic_add_fetch(&totals->lost, more.lost, __ATOMIC_RELAXED);
	__atomic_add_fetch(&totals->bytes, more.bytes, __ATOMIC_RELAXED);
	__atomic_add_fetch(&totals->gaps, more.gaps, __ATOMIC_RELAXED);
	__atomic_add_fetch(&totals->unwritten, more.unwritten, __ATOMIC_RELAXED);
	__atomic_add_fetch(&totals->lost_wanted, more.lost_wanted, __ATOMIC_RELAXED);
	__atomic_add_fetch(&totals->overwritten_subbufs, more.overwritten_subbufs,
			   __ATOMIC_RELAXED);
}

struct totals tallies_sum(const struct tally *tallies)
{
	struct totals sum = {};

	for (u32 group = 0; group < topology()->groups; group++) {
		const struct totals *each = &tallies[group].totals;

		totals_add(&sum, (struct totals){ READ_ONCE(each->events), READ_ONCE(each->lost),
						  READ_ONCE(each->bytes), READ_ONCE(each->gaps),
						  READ_ONCE(each->unwritten),
						  READ_ONCE(each->lost_wanted),
						  READ_ONCE(each->overwritten_subbufs) });
	}
	return sum;
}
