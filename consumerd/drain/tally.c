// SPDX-License-Identifier: MIT
#include "consumerd/drain/tally.h"

#include "common/base/memory.h"
#include "consumerd/drain/topology.h"

struct tally *tallies_new(void)
{
	return zalloc_apart(struct tally, topology()->groups);
}

static void add_each(struct totals *totals, const struct totals *more)
{
	for (size_t i = 0; i < sizeof(*totals) / sizeof(u64); i++)
		__atomic_add_fetch((u64 *)totals + i, READ_ONCE(((const u64 *)more)[i]),
				   __ATOMIC_RELAXED);
}

void totals_add(struct totals *totals, struct totals more)
{
	add_each(totals, &more);
}

struct totals tallies_sum(const struct tally *tallies)
{
	struct totals sum = {};

	for (u32 group = 0; group < topology()->groups; group++)
		add_each(&sum, &tallies[group].totals);
	return sum;
}
