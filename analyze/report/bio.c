// SPDX-License-Identifier: MIT
/* `bio`: the latency of block requests from issue to completion, and who submitted them. */
#include "analyze/model/files.h"
#include "analyze/report.h"
#include "common/base/ranges.h"

#define MINOR_BITS 20
#define SECTOR_BYTES 512
#define IN_FLIGHT_MAX (30 * SECOND) /* the kernel's timeout: the completion was missed */
#define QUEUED_MAX (1 << 20)
#define QUEUED_FOR_MAX SECOND /* an older bio that was never issued is ignored */

enum {
	EACH,
};
enum {
	DEVICE,
	SECTOR,
	SECTORS,
	KIND,
	STATUS,
};

#define REQUEST_FIELDS "dev", "sector", "nr_sector", "rwbs", "error"

struct disk_request {
	u64 duration;
	u64 queued; /* when its bio was queued; 0 if unknown */
	u64 issued;
	u64 sector;
	u64 bytes;
	const struct thread *thread; /* the submitter; its tid is NO_ID if unknown */
	const char *disk;
	const char *kind;
	const char *error;
	u32 duplicates; /* others in flight for this sector, so completions are ambiguous */
	bool is_ambiguous;
};

/* Who queued a bio for a range of sectors, and when. */
struct submitter {
	u64 time;
	struct thread *thread;
};

struct disk_usage {
	struct histogram times;
	u64 bytes;
	struct disk_request latest;
};

struct bio {
	struct report_run run;
	struct map disk_names;
	struct map queued; /* ranges of sectors with their submitters, by device */
	VECTOR(struct submitter *) submitters;
	struct map issued;
	struct map by_disk;
	struct map by_cgroup;
	struct map by_process;
	struct histogram times;
	struct heat_map heat;
	struct disk_request worst[WORST_CASES];
};

#define USAGE_CELLS(usage)                                     \
	COUNT_CELL("count", "REQUESTS", (usage)->times.count), \
		SIZE_CELL("bytes", "SIZE", (usage)->bytes), TIMING_CELLS(&(usage)->times)

struct disk_position {
	u64 device;
	u64 sector;
};

/* A flush has no sectors, and its sector field changes between events, so that is ignored. */
static struct disk_position position_of(const struct hit *hit)
{
	return (struct disk_position){ (u64)hit->host->index << 32 | (u32)hit_integer(hit, DEVICE),
				       hit_integer(hit, SECTORS) ? hit_integer(hit, SECTOR) :
								   ~0ULL };
}

static const char **disk_name(struct bio *bio, const struct hit *hit)
{
	u64 device = position_of(hit).device;
	const char **name = pool_map_get(hit->pool, &bio->disk_names, device, const char *);

	if (!*name)
		*name = analysis_printf(hit->analysis, "%u:%u", (u32)device >> MINOR_BITS,
					(u32)device & ((1 << MINOR_BITS) - 1));
	return name;
}

static void on_disk(void *bio, const struct hit *hit)
{
	*disk_name(bio, hit) = hit_name(hit, 1);
}

static void forget_queued(void *state)
{
	struct bio *bio = state;

	map_for_each(struct ranges, ranges, &bio->queued)
		ranges_free(ranges);
	vector_for_each(submitter, &bio->submitters)
		free(*submitter);
	map_free(&bio->queued);
	bio->submitters.count = 0;
}

static struct ranges *queued_for(struct bio *bio, const struct hit *hit, u64 *start, u64 *size)
{
	struct disk_position position = position_of(hit);

	*start = min(position.sector, ~0ULL - 1);
	*size = hit_integer(hit, SECTORS) ?: 1;
	return map_get(&bio->queued, position.device, struct ranges);
}

/*
 * Only block_bio_queue is sure to run in the submitting thread. A bio may be split or merged before
 * it is issued. One for a stacked device is never issued under that device's number.
 */
static void on_queue(void *state, const struct hit *hit)
{
	struct submitter submitter = { hit->time, hit->thread };
	struct bio *bio = state;
	const struct range *range;
	const struct submitter *other;
	struct ranges *queued;
	u64 start, size;

	if (bio->submitters.count == QUEUED_MAX)
		forget_queued(bio);
	queued = queued_for(bio, hit, &start, &size);
	range = ranges_find(queued, start, size);
	other = range && hit_integer(hit, SECTORS) ? range->value : NULL;
	if (other && other->thread && other->thread->process != hit->thread->process &&
	    elapsed(other->time, hit->time) < QUEUED_FOR_MAX)
		submitter.thread = NULL;
	ranges_add(queued, start, size,
		   *vector_add(&bio->submitters) = copy_of(&submitter, sizeof(submitter)));
}

static struct submitter claim_submitter(struct bio *bio, const struct hit *hit)
{
	u64 start, size;
	struct ranges *queued = queued_for(bio, hit, &start, &size);
	const struct range *found = ranges_find(queued, start, 1);
	struct submitter submitter =
		found ? *(struct submitter *)found->value : (struct submitter){};

	ranges_remove(queued, start, size, NULL);
	return no_hole_on_host(bio->run.holes, hit->host, submitter.time) ? submitter :
									    (struct submitter){};
}

static const char *kind_of(const struct hit *hit)
{
	if (hit->fields[KIND] && hit->fields[KIND]->form == FORM_TEXT)
		return hit_name(hit, KIND);
	return hit_integer(hit, KIND) & 1 ? "W" : "R"; /* LTTng has flags */
}

/* A request that is issued again without a new bio was requeued by the device. */
static void on_issue(void *state, const struct hit *hit)
{
	struct bio *bio = state;
	struct disk_position position = position_of(hit);
	struct submitter submitter = claim_submitter(bio, hit);
	struct disk_request *request =
		pool_map_get(hit->pool, &bio->issued, position, struct disk_request);

	if (request->issued && no_hole_on_host(bio->run.holes, hit->host, request->issued) &&
	    elapsed(request->queued ?: request->issued, hit->time) < IN_FLIGHT_MAX) {
		request->duplicates += !!submitter.time;
		request->is_ambiguous |= request->duplicates;
		request->issued = hit->time;
		return;
	}
	*request = (struct disk_request){
		.queued = submitter.thread ? submitter.time : 0,
		.issued = hit->time,
		.sector = hit_integer(hit, SECTORS) ? position.sector : NO_NUMBER,
		.bytes = hit_integer(hit, SECTORS) * SECTOR_BYTES,
		.thread = submitter.thread ?: thread_get(hit->analysis, hit->host, NO_ID),
		.disk = *disk_name(bio, hit),
		.kind = kind_of(hit),
	};
}

static void emit_request(struct answer *answer, const struct disk_request *request)
{
	u64 queued = request->queued ? elapsed(request->queued, request->issued) : NO_NUMBER;

	answer_weighted_row(answer, request->duration, TIME_CELL("time", "TIME", request->issued),
			    PROCESS_CELLS(request->thread),
			    TEXT_CELL("disk", "DISK", request->disk),
			    TEXT_CELL("kind", "KIND", request->kind),
			    INTEGER_CELL("sector", "SECTOR", request->sector),
			    SIZE_CELL("bytes", "SIZE", request->bytes),
			    DURATION_CELL("queued_ns", "QUEUED", queued),
			    DURATION_CELL("duration_ns", "TOOK", request->duration),
			    TEXT_CELL("error", "ERROR", request->error));
}

static void charge(struct bio *bio, struct disk_usage *usage, const struct disk_request *request)
{
	u64 end = request->issued + request->duration;

	report_add_duration(&bio->run, &usage->times, NULL, request->issued, end);
	usage->bytes += span_has(bio->run.scope, end) ? request->bytes : 0;
	usage->latest = *request;
}

static void on_completion(void *state, const struct hit *hit)
{
	const struct scope *scope = &hit->analysis->scope;
	struct bio *bio = state;
	struct disk_position position = position_of(hit);
	struct disk_request *issued = map_look(&bio->issued, position), request, *worst;
	struct disk_usage *in_cgroup;

	if (!issued)
		return;
	request = *issued;
	if (!issued->duplicates--)
		map_remove(&bio->issued, issued);
	if (!scope_has_thread(scope, request.thread))
		return;
	if (request.is_ambiguous || !no_hole_on_host(bio->run.holes, hit->host, request.issued)) {
		bio->run.left_out += span_has(scope, hit->time);
		return;
	}
	if (!report_add_duration(&bio->run, &bio->times, &bio->heat, request.issued, hit->time))
		return;
	request.duration = elapsed(request.issued, hit->time);
	request.error = error_name(hit_integer(hit, STATUS));
	if (span_has(scope, hit->time))
		emit_request(bio->run.answer, &request);
	charge(bio, pool_map_get(hit->pool, &bio->by_disk, position.device, struct disk_usage),
	       &request);
	charge(bio,
	       pool_map_get(hit->pool, &bio->by_process, request.thread->process,
			    struct disk_usage),
	       &request);
	in_cgroup = report_cgroup_totals(&bio->run, &bio->by_cgroup, request.thread,
					 sizeof(*in_cgroup));
	if (in_cgroup)
		charge(bio, in_cgroup, &request);
	if ((worst = worst_add(bio->worst, request.duration)))
		*worst = request;
}

/* A flush's sector changes between its events, so it is known by its device alone. */
static bool count(const char *const *values, struct count_plan *plan)
{
	static const char *const timers[][3] = { { "data", "nr_sector != 0", "dev,sector" },
						 { "flush", "nr_sector == 0", "dev" } };
	static const char *const events[] = { [COUNT_ANNOUNCE] = "block_bio_queue",
					      [COUNT_START] = "block_rq_issue",
					      [COUNT_END] = "block_rq_complete" };

	for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
		for (enum count_role role = COUNT_ANNOUNCE; role <= COUNT_END; role++)
			count_plan_add(plan, RULE_KIND(TRACEPOINT), events[role], timers[i][1],
				       COUNTS_TIME((char *)timers[i][0], role, .nests = true),
				       role == COUNT_END ? "dev,nr_sector,rwbs,error,announcer" :
							   NULL,
				       timers[i][2]);
	return !values[EACH];
}

enum {
	SUBMITTER = STATUS + 1,
	HITS,
};

static void charge_many(struct pool *pool, struct disk_usage *usage,
			const struct disk_request *request, struct many times)
{
	histogram_add_many(pool, &usage->times, times);
	usage->bytes += request->bytes * times.count;
	usage->latest = *request;
}

static void on_row(void *state, const struct hit *hit)
{
	struct bio *bio = state;
	struct many times = counted_times(hit, HITS);
	u64 device = position_of(hit).device;
	struct disk_request request = {
		.duration = times.max,
		.issued = NO_NUMBER,
		.sector = NO_NUMBER,
		.bytes = hit_integer(hit, SECTORS) * SECTOR_BYTES,
		.thread = hit_integer(hit, SUBMITTER) ? counted_thread(hit, SUBMITTER) :
							thread_get(hit->analysis, hit->host, NO_ID),
		.disk = *disk_name(bio, hit),
		.kind = kind_of(hit),
		.error = error_name(hit_integer(hit, STATUS)),
	};
	struct disk_request *worst;

	if (!scope_has_thread(bio->run.scope, request.thread))
		return;
	histogram_add_many(hit->pool, &bio->times, times);
	charge_many(hit->pool, pool_map_get(hit->pool, &bio->by_disk, device, struct disk_usage),
		    &request, times);
	charge_many(hit->pool,
		    pool_map_get(hit->pool, &bio->by_process, request.thread->process,
				 struct disk_usage),
		    &request, times);
	worst_for_each(known, bio->worst)
		if (known->thread == request.thread && known->duration == times.max)
			return;
	if ((worst = worst_add(bio->worst, times.max)))
		*worst = request;
}

static int start(void *state)
{
	struct bio *bio = state;

	bio->run.log = (struct table){ "requests", bio->run.values[EACH] ? "Requests" : NULL,
				       TABLE_WEIGHTED };
	pool_own(bio->run.pool, &bio->submitters);
	pool_defer(bio->run.pool, forget_queued, bio);
	return 0;
}

static void conclude(void *state, struct answer *answer)
{
	struct bio *bio = state;

	if (bio->times.longest)
		answer_finding(answer, "Disk requests: %s. The slowest took %s.",
			       show_count(bio->times.count).text,
			       show_duration(bio->times.longest).text);
	vector_for_each(host, &bio->run.analysis->hosts)
		if ((*host)->followed_cgroup && bio->times.count)
			answer_finding(answer,
				       "These are the whole machine's, not only those of %s.",
				       (*host)->followed_cgroup);
	answer_histogram(answer, "latency", "Latency", CELL_DURATION, &bio->times);
	answer_heat_map(answer, "Disk latency", &bio->heat);
	answer_table(answer, "disks", "By disk", TABLE_RANKED);
	map_for_each_ranked(struct disk_usage, usage, &bio->by_disk, times.total)
		answer_row(answer, TEXT_CELL("disk", "DISK", usage->latest.disk),
			   USAGE_CELLS(usage));
	report_cgroup_table(answer, &bio->by_cgroup);
	map_for_each_ranked(struct disk_usage, usage, &bio->by_cgroup, times.total)
		answer_row(answer, USAGE_CELLS(usage), report_cgroup_cell(usage));
	answer_table(answer, "processes", "By process", TABLE_RANKED);
	map_for_each_ranked(struct disk_usage, usage, &bio->by_process, times.total)
		answer_row(answer, WHOLE_PROCESS_CELLS(usage->latest.thread->process),
			   USAGE_CELLS(usage));
	answer_table(answer, "worst", "Slowest requests", TABLE_PLAIN);
	worst_for_each(request, bio->worst)
		emit_request(answer, request);
}

TABLE_ROW(report, bio) = {
	.name = "bio",
	.summary = "Disk latency, and each request with its process.",
	.record = WORDS("-k", "block_bio_queue", "-k", "block_rq_issue", "-k", "block_rq_complete",
			PROCESS_RECORD),
	.count = count,
	.needs = { "block_rq_issue", "block_rq_complete" },
	.parameters = { [EACH] = { "each", NULL, "list every request" } },
	.graph = GRAPH_HEAT_MAP,
	.size = sizeof(struct bio),
	.paired = { "block_{bio_queue,rq_issue,rq_complete}", NEED_ALL_THREADS },
	.handlers = HANDLERS(HANDLE_ALL("lttng_statedump_block_device", on_disk, "dev", "diskname"),
			     HANDLE_ALL("block_bio_queue", on_queue, REQUEST_FIELDS),
			     HANDLE_ALL("block_rq_issue", on_issue, REQUEST_FIELDS),
			     HANDLE_ALL("block_rq_complete", on_completion, REQUEST_FIELDS)),
	.row_handlers = HANDLERS(HANDLE_ALL("count:block_rq_complete", on_row, REQUEST_FIELDS,
					    COUNTED_ANNOUNCER, TIMED_FIELDS)),
	.start = start,
	.conclude = conclude,
};
