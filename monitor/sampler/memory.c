// SPDX-License-Identifier: MIT
/* Memory, swap and paging. */
#include "monitor/sampler/poll.h"

static const struct scan_key meminfo_keys[] = {
	{ "MemTotal:", COUNTER_memory_size, KIB },
	{ "MemFree:", COUNTER_memory_free, KIB },
	{ "MemAvailable:", COUNTER_memory_available, KIB },
	{ "Buffers:", COUNTER_memory_buffers, KIB },
	{ "Cached:", COUNTER_memory_cached, KIB },
	{ "SwapTotal:", COUNTER_swap_size, KIB },
	{ "SwapFree:", COUNTER_swap_free, KIB },
	{ "Dirty:", COUNTER_memory_dirty, KIB },
	{ "Writeback:", COUNTER_memory_writeback, KIB },
	{ "AnonPages:", COUNTER_memory_anonymous, KIB },
	{ "Shmem:", COUNTER_memory_shared, KIB },
	{ "Slab:", COUNTER_memory_slab, KIB },
	{ "Committed_AS:", COUNTER_memory_committed, KIB },
	{ "HugePages_Total:", COUNTER_memory_huge_pages },
	{ "HugePages_Free:", COUNTER_memory_huge_pages_free },
	{ "Hugepagesize:", COUNTER_memory_huge_page, KIB },
	{},
};

void poll_memory(struct counter_sampler *sampler)
{
	/* pgpgin and pgpgout count KiB despite their names; pswpin and pswpout count pages. */
	const struct scan_key vmstat_keys[] = {
		{ "pgpgin", COUNTER_paging_in, KIB },
		{ "pgpgout", COUNTER_paging_out, KIB },
		{ "pswpin", COUNTER_swap_in, sampler->page },
		{ "pswpout", COUNTER_swap_out, sampler->page },
		{ "pgfault", COUNTER_paging_faults },
		{ "pgmajfault", COUNTER_paging_major_faults },
		{ "pgscan_kswapd", COUNTER_paging_background_scans },
		{ "pgscan_direct", COUNTER_paging_direct_scans },
		{ "pgsteal_kswapd", COUNTER_paging_reclaimed },
		{ "pgsteal_direct", COUNTER_paging_reclaimed },
		{ "workingset_refault*", COUNTER_paging_refaults },
		{ "compact_stall", COUNTER_paging_compactions },
		{ "oom_kill", COUNTER_paging_oom_kills },
		{},
	};

	poll_keys(sampler, "proc/meminfo", meminfo_keys, scan_keys);
	poll_keys(sampler, "proc/vmstat", vmstat_keys, scan_keys);
}
