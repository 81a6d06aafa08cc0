// SPDX-License-Identifier: MIT
/*
 * A workload that feels any pressure on caches and TLBs: it follows a chain of pointers through
 * 256 KiB of cache lines, spread over 1,024 small pages, and fires a probe after every few.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "bench/workloads/workers.h"
#include "bench/workloads/fire.h"
#include "bench/workloads/settings.h"
#include "core/cycles.h"

#define LINE 64
#define LINKS 4096
#define LINK_SPACE 1024 /* each link is at a random line of so many bytes */
#define HOPS 8		/* in a step */

static double warm, steps, mark = 1;

static const struct setting settings[] = {
	{ "warm", &warm, "steps to take first, untimed" },
	{ "steps", &steps, "steps to take, timed" },
	{ "mark", &mark, "the field `qty` of timed events" },
	{},
};

static u64 took;

static void **make_chain(void)
{
	static void **links[LINKS];
	u8 *space = mmap(NULL, LINKS * LINK_SPACE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (space == MAP_FAILED)
		err(1, "cannot get memory");
	madvise(space, LINKS * LINK_SPACE, MADV_NOHUGEPAGE);
	for (u32 i = 0; i < LINKS; i++) {
		u32 place = random() % (i + 1);

		links[i] = links[place];
		links[place] = (void **)(space + i * LINK_SPACE + (random() % LINK_SPACE & -LINE));
	}
	for (u32 i = 0; i < LINKS; i++)
		*links[i] = links[(i + 1) % LINKS];
	return links[0];
}

static __noinline void follow(void **link, u64 count, u32 qty)
{
	for (u64 id = 0; id < count; id++) {
		for (u32 hop = 0; hop < HOPS; hop++)
			link = READ_ONCE(*link);
		FIRE(id, qty);
	}
}

static void work(u32 worker)
{
	void **chain = make_chain();
	u64 began;

	follow(chain, warm, 0);
	began = wisp_monotonic();
	follow(chain, steps, mark);
	took = wisp_monotonic() - began;
}

/* How much shared memory is mapped in huge pages. */
static u64 huge_kib(void)
{
	FILE *sums = fopen("/proc/self/smaps_rollup", "r");
	u64 total = 0, kib;
	char line[256];

	if (!sums)
		err(1, "cannot read /proc/self/smaps_rollup");
	while (fgets(line, sizeof(line), sums))
		if ((strstr(line, "PmdMapped:") || strstr(line, "_Hugetlb:")) &&
		    sscanf(line, "%*s %llu", &kib) == 1)
			total += kib;
	fclose(sums);
	return total;
}

int main(int count, char **arguments)
{
	settings_read(settings, arguments);
	workers_run(&(struct worker_pool){ .size = 1, .pinned = true, .work = work });
	printf("{\"fired\": %.0f, \"ns\": %f, \"huge_kib\": %llu}\n", steps,
	       steps ? took / steps : 0, huge_kib());
	return 0;
}
