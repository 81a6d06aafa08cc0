// SPDX-License-Identifier: MIT
#include "ust/counter.h"

#include <pthread.h>
#include <sys/auxv.h>

#include "ust/arch.h"
#include "ust/system.h"
#include "ust/thread.h"

#define COUNTERS (WISP_PROGRAM_CONTEXTS - WISP_FIRST_MAPPED_CONTEXT)
#define KEYS_WITHOUT_MALLOC 32 /* glibc keeps the values of the first keys in the thread */

static __thread struct {
	u64 incarnation;      /* fork leaves a child without these mappings */
	long pages[COUNTERS]; /* an address, -errno, or 0 before the first try */
} mapped __attribute__((tls_model("initial-exec")));

static pthread_key_t thread_end = KEYS_WITHOUT_MALLOC;

static void unmap_all(void *unused)
{
	for (u32 i = 0; i < COUNTERS; i++) {
		long page = __atomic_exchange_n(&mapped.pages[i], -ESRCH, __ATOMIC_RELAXED);

		if (page > 0 && mapped.incarnation == process_incarnation())
			system_call(munmap, page, getauxval(AT_PAGESZ));
	}
}

static __attribute__((constructor)) void watch_for_thread_ends(void)
{
	pthread_key_create(&thread_end, unmap_all);
}

/* A hardware counter counts user space only, which any user may ask for. */
static __noinline long map_counter(u32 context, bool hardware)
{
	struct perf_event_attr event = { hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
					 sizeof(event), wisp_context(context)->key,
					 .exclude_kernel = hardware };
	int fd = system_call(perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	long page;

	if (fd < 0)
		return fd;
	page = system_map(NULL, getauxval(AT_PAGESZ), PROT_READ, 0, fd);
	system_call(close, fd);
	if (thread_end < KEYS_WITHOUT_MALLOC)
		pthread_setspecific(thread_end, &mapped);
	return page;
}

/* The kernel rewrites the page whenever it schedules the thread, and moves `lock` when it does. */
static u64 read_page(const volatile struct perf_event_mmap_page *page, bool hardware)
{
	u32 lock;
	u64 count;

	do {
		u32 unused_bits, index;

		lock = page->lock;
		index = page->index;
		unused_bits = 64 - page->pmc_width;
		count = page->offset;
		if (hardware && !(ARCH_READS_COUNTERS && page->cap_user_rdpmc))
			return COUNTER_UNAVAILABLE;
		if (hardware && index)
			count += (s64)(arch_read_counter(index - 1) << unused_bits) >> unused_bits;
	} while (page->lock != lock);
	return count;
}

u64 counter_read(u32 context)
{
	u32 number = context - WISP_FIRST_MAPPED_CONTEXT;
	bool hardware = context != WISP_CONTEXT_perf_thread_cpu_migrations;

	if (thread.vforked || thread.cloned)
		return COUNTER_UNAVAILABLE;
	if (mapped.incarnation != process_incarnation()) {
		memset(mapped.pages, 0, sizeof(mapped.pages));
		barrier();
		mapped.incarnation = process_incarnation();
	}
	if (!mapped.pages[number])
		mapped.pages[number] = map_counter(context, hardware);
	if (mapped.pages[number] < 0)
		return COUNTER_UNAVAILABLE;
	return read_page((void *)mapped.pages[number], hardware);
}
