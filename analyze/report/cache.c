// SPDX-License-Identifier: MIT
/*
 * `cache`: page cache hits and misses. No tracepoint marks a hit, so hits are derived. Of the pages
 * that a read returns, those that reads of the same open file added to the cache are misses, and
 * the rest are hits. So read-ahead counts as a miss when it is used, not when it is started.
 */
#include <fcntl.h>

#include "analyze/model/files.h"
#include "analyze/report.h"

#define PAGE_BYTES 4096

enum {
	INTERVAL,
};

struct pages {
	u64 read;
	u64 missed;
	u64 written;   /* added by writes */
	u64 otherwise; /* added by page faults, and for metadata */
};

struct page_period {
	u64 begin;
	struct pages pages;
};

struct process_pages {
	struct pages pages;
	const struct process *process;
};

struct cache {
	struct report_run run;
	struct files files;
	struct map users; /* by process */
	u64 interval;
	struct pages total;
	VECTOR(struct page_period) periods;
};

#define PAGE_CELLS(pages)                                                                          \
	COUNT_CELL("hits", "HITS", (pages).read - (pages).missed),                                 \
		COUNT_CELL("misses", "MISSES", (pages).missed),                                    \
		PERCENT_CELL("hit_ratio", "HIT RATIO", 1 - (double)(pages).missed / (pages).read), \
		COUNT_CELL("added_by_writes", "BY WRITES", (pages).written),                       \
		COUNT_CELL("added_otherwise", "BY FAULTS", (pages).otherwise)

static void add_pages(struct pages *to, struct pages pages)
{
	to->read += pages.read;
	to->missed += pages.missed;
	to->written += pages.written;
	to->otherwise += pages.otherwise;
}

static void charge(struct cache *cache, const struct hit *hit, struct pages pages)
{
	u64 begin = hit->time - elapsed(analysis_begin(hit->analysis), hit->time) % cache->interval;
	struct process_pages *user;

	if (!hit->in_scope)
		return;
	user = pool_map_get(hit->pool, &cache->users, hit->thread->process, struct process_pages);
	if (!cache->periods.count || cache->periods.items[cache->periods.count - 1].begin < begin)
		pool_vector_add(hit->pool, &cache->periods)->begin = begin;
	user->process = hit->thread->process;
	add_pages(&user->pages, pages);
	add_pages(&cache->periods.items[cache->periods.count - 1].pages, pages);
	add_pages(&cache->total, pages);
}

static void on_read(void *cache, const struct hit *hit)
{
	files_begin_use(&((struct cache *)cache)->files, hit, hit_integer(hit, 0));
}

static void on_write(void *cache, const struct hit *hit)
{
	files_begin_use(&((struct cache *)cache)->files, hit, hit_integer(hit, 0))->is_write = true;
}

static void on_addition(void *state, const struct hit *hit)
{
	struct cache *cache = state;
	const struct file_use *use =
		hit->thread->in_call ? files_use(&cache->files, hit->thread) : NULL;
	struct open_file *file = use ? use->file : NULL;
	u64 pages = 1ULL << hit_integer(hit, 0) % 32;

	if (!thread_call_is_known(hit->analysis, hit->thread))
		cache->run.left_out += hit->in_scope;
	else if (use && use->is_write)
		charge(cache, hit, (struct pages){ .written = pages });
	else if (file)
		file->pages_ahead += pages;
	else
		charge(cache, hit, (struct pages){ .otherwise = pages });
}

static void on_read_result(void *state, const struct hit *hit)
{
	struct cache *cache = state;
	const struct file_use *use = files_use(&cache->files, hit->thread);
	struct open_file *file = use ? use->file : NULL;
	s64 bytes = hit_integer(hit, 0);
	struct pages pages = {};

	if (bytes <= 0 || !file_is_stored(file) || file->flags & O_DIRECT)
		return;
	/* A hole may hide the pages that were brought in for it. */
	if (!files_is_current(&cache->files, hit->thread, file) ||
	    !no_hole_on_host(cache->run.holes, hit->host, file->opened)) {
		cache->run.left_out += hit->in_scope;
		return;
	}
	pages.read = (bytes - 1) / PAGE_BYTES + 1;
	pages.missed = min(pages.read, file->pages_ahead);
	file->pages_ahead -= pages.missed;
	charge(cache, hit, pages);
}

static int start(void *state)
{
	struct cache *cache = state;
	int error = report_parse_duration(&cache->run, INTERVAL, SECOND, &cache->interval);

	files_listen(&cache->files, cache->run.analysis);
	if (!error && cache->interval < MILLISECOND)
		return fail(-EINVAL, "--step '%s' is too short; give 1ms or more",
			    cache->run.values[INTERVAL]);
	return error;
}

static void conclude(void *state, struct answer *answer)
{
	struct cache *cache = state;
	struct pages total = cache->total;

	answer_finding(answer, "Of %s pages read, %s (%.1f%%) were in the cache.",
		       show_count(total.read).text, show_count(total.read - total.missed).text,
		       100.0 * (total.read - total.missed) / (total.read ?: 1));
	answer_count(answer, "hits", total.read - total.missed);
	answer_count(answer, "misses", total.missed);
	answer_table(answer, "intervals", "Pages over time", TABLE_WEIGHTED);
	vector_for_each(period, &cache->periods)
		answer_weighted_row(answer, period->pages.missed,
				    TIME_CELL("time", "TIME", period->begin),
				    PAGE_CELLS(period->pages));
	answer_table(answer, "processes", "By process", TABLE_RANKED);
	map_for_each_ranked(struct process_pages, user, &cache->users, pages.read)
		answer_row(answer, WHOLE_PROCESS_CELLS(user->process), PAGE_CELLS(user->pages));
}

TABLE_ROW(report, cache) = {
	.name = "cache",
	.summary = "Page cache hits and misses over time.",
	.record = WORDS("-k", "mm_filemap_add_to_page_cache", "--syscall=" READS "," WRITES,
			FILES_RECORD),
	.needs = { "mm_filemap_add_to_page_cache", "syscall_exit_read " CALLS("exit", READS) },
	.parameters = { [INTERVAL] = { "step", "DURATION", "the time that each row covers (1s)" } },
	.size = sizeof(struct cache),
	.paired = { "mm_filemap_add_to_page_cache", NEED_EVERY_HIT },
	.handlers = HANDLERS(HANDLE_ALL(CALLS("entry", READS), on_read, "fd|fd_in|in_fd"),
			     HANDLE_ALL(CALLS("entry", WRITES), on_write, "fd"),
			     HANDLE_ALL("mm_filemap_add_to_page_cache", on_addition, "order"),
			     HANDLE_ALL(CALLS("exit", READS), on_read_result, "ret")),
	.start = start,
	.conclude = conclude,
};
