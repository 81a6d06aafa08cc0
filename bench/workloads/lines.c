// SPDX-License-Identifier: MIT
/*
 * Finds the cache lines that a probe makes two CPUs share, with the processor's watchpoints.
 *
 * Two pinned threads each watch every resident, writable word of the process, four at a time, and
 * fire a burst of probes under each four. So each learns which lines it writes, even with the
 * value that they already had. Then each watches the other's lines, for reads as well. Counting
 * a hit sends no signal, so restartable sequences run as they always do.
 */
#include <err.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/workloads/workers.h"
#include "bench/workloads/fire.h"
#include "bench/workloads/settings.h"

#define WORKERS 2
#define WATCHPOINTS 4
#define LINES_MAX (1 << 20)

static double burst = 1, share;

static const struct setting settings[] = {
	{ "burst", &burst, "events for each four words; make it a lap of the ring" },
	{ "share", &share, "1 adds a write to a cache line that both threads write" },
	{},
};

/* A line here is the pair that a processor may fetch together. */
static struct line {
	u64 *words;
	u32 writes[WORKERS], uses[WORKERS]; /* in a burst */
} * lines;
static u32 line_count;

static struct watcher {
	int points[WATCHPOINTS];
	u64 hits[WATCHPOINTS], fired;
} __aligned(WORKERS_SPACING) watchers[WORKERS];

static u8 shared_line[WORKERS_SPACING] __aligned(WORKERS_SPACING);

static void fire_burst(u32 worker)
{
	for (u64 id = 0; id < burst; id++) {
		FIRE(id, worker);
		if (share)
			WRITE_ONCE(shared_line[worker], 0);
	}
	watchers[worker].fired += burst;
}

static void list_resident(u8 *start, u8 *end)
{
	size_t page_size = getpagesize();
	u8 resident;

	for (u8 *page = start; page < end; page += page_size) {
		if (mincore(page, page_size, &resident) || !(resident & 1))
			continue;
		if (line_count + page_size / WORKERS_SPACING > LINES_MAX)
			errx(1, "there is too much memory to watch; use smaller rings");
		for (u8 *line = page; line < page + page_size; line += WORKERS_SPACING)
			lines[line_count++].words = (u64 *)line;
	}
}

static void list_lines(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	void *start, *end;
	char rights[5];

	if (!maps)
		err(1, "cannot read /proc/self/maps");
	lines = workers_memory(LINES_MAX * sizeof(*lines));
	while (fscanf(maps, "%p-%p %4s%*[^\n]", &start, &end, rights) == 3)
		if (rights[1] == 'w' && start != lines)
			list_resident(start, end);
	fclose(maps);
}

static struct perf_event_attr watchpoint(const u64 *word, u32 kind)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_BREAKPOINT,
					 .size = sizeof(struct perf_event_attr),
					 .bp_type = kind,
					 .bp_addr = (uintptr_t)word,
					 .bp_len = sizeof(*word),
					 .exclude_kernel = 1,
					 .exclude_hv = 1 };
}

static void open_watchpoints(struct watcher *watcher)
{
	struct perf_event_attr first = watchpoint((u64 *)shared_line, HW_BREAKPOINT_W);

	for (u32 i = 0; i < WATCHPOINTS; i++)
		if ((watcher->points[i] = syscall(SYS_perf_event_open, &first, 0, -1, -1, 0)) < 0)
			err(1, "cannot set a watchpoint");
}

static u32 new_hits(struct watcher *watcher)
{
	u64 sum = 0, hits;

	for (u32 i = 0; i < WATCHPOINTS; i++) {
		if (read(watcher->points[i], &hits, sizeof(hits)) != sizeof(hits))
			err(1, "cannot read a watchpoint");
		sum += hits - watcher->hits[i];
		watcher->hits[i] = hits;
	}
	return sum;
}

static u32 watch_line(u32 worker, const struct line *line, u32 kind)
{
	struct watcher *watcher = &watchers[worker];

	for (const u64 *word = line->words; word < line->words + WORKERS_SPACING / sizeof(*word);) {
		for (u32 i = 0; i < WATCHPOINTS; i++) {
			struct perf_event_attr next = watchpoint(word++, kind);

			if (ioctl(watcher->points[i], PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &next))
				err(1, "cannot move a watchpoint");
		}
		fire_burst(worker);
	}
	return new_hits(watcher);
}

static void work(u32 worker)
{
	fire_burst(worker);
	workers_barrier();
	if (!worker)
		list_lines();
	workers_barrier();
	open_watchpoints(&watchers[worker]);
	for (struct line *line = lines; line < lines + line_count; line++)
		line->writes[worker] = watch_line(worker, line, HW_BREAKPOINT_W);
	workers_barrier();
	new_hits(&watchers[worker]);
	for (struct line *line = lines; line < lines + line_count; line++)
		if (line->writes[!worker])
			line->uses[worker] = watch_line(worker, line, HW_BREAKPOINT_RW);
}

int main(int count, char **arguments)
{
	u32 written = 0, shared = 0, most = 0;

	settings_read(settings, arguments);
	if (workers_cpus() < WORKERS)
		errx(1, "this takes two CPUs");
	workers_run(&(struct worker_pool){ .size = WORKERS, .pinned = true, .work = work });
	for (const struct line *line = lines; line < lines + line_count; line++) {
		written += line->writes[0] || line->writes[1];
		if (line->uses[0] || line->uses[1] || (line->writes[0] && line->writes[1])) {
			shared++;
			most = max(most, max(line->writes[0], line->writes[1]));
		}
	}
	printf("{\"fired\": %llu, \"watched\": %u, \"written\": %u, ",
	       watchers[0].fired + watchers[1].fired, line_count, written);
	printf("\"shared\": %u, \"most_writes\": %u}\n", shared, most);
	return 0;
}
