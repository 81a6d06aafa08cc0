// SPDX-License-Identifier: MIT
#include "ust/space.h"

#include <sys/resource.h>

#include "core/shm.h"
#include "ust/system.h"

#define SHARES 16
#define DESCRIPTIONS_MIN (256U << 10)

/* The anonymous zeros that replace retired rings count against RLIMIT_DATA. */
u64 space_share(void)
{
	static u64 share = RLIM_INFINITY / SHARES; /* the last that a filter let us read */
	struct rlimit all, data;

	if (!system_call(prlimit64, 0, RLIMIT_AS, NULL, &all) &&
	    !system_call(prlimit64, 0, RLIMIT_DATA, NULL, &data))
		WRITE_ONCE(share, min(all.rlim_cur, data.rlim_cur) / SHARES);
	return READ_ONCE(share);
}

bool space_take(u64 size)
{
	static u64 taken;
	u64 share = space_share(), before = READ_ONCE(taken);

	while (before + size <= share)
		if (compare_and_swap(&taken, &before, before + size))
			return true;
	return false;
}

u32 space_for_descriptions(void)
{
	return min(max(space_share() / 16, DESCRIPTIONS_MIN), WISP_REGISTRY_HEAP);
}
