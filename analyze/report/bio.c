// SPDX-License-Identifier: MIT
/* Disk requests, from their issue to the device until it completes them. */
#include "analyze/model/files.h"
#include "analyze/report.h"
#include "analyze/tally/latencies.h"

#define MINOR_BITS 20
#define SECTOR_BYTES 512
#define QUEUED_MAX 65536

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

#define REQUEST_FIELDS                                        \
	{                                                     \
		"dev", "sector", "nr_sector", "rwbs", "error" \
	}

struct request {
	u64 duration;
	u64 queued; /* when; 0 if unknown */
	u64 issued;
	u64 sector;
	u64 bytes;
	const struct thread *thread;
	const char *disk;
	const char *kind;
	const char *error;
};

struct usage {
	struct histogram times;
	u64 bytes;
	struct request latest;
};

struct bio {
	struct inquiry inquiry;
	struct table log;
	struct map disk_names;
	struct map queued;
	struct map issued;
	struct map by_disk;
	struct map by_process;
	struct histogram times;
	struct heat_map heat;
	struct request worst[WORST_CASES];
};

static const struct column request_columns[] = {
	{ "time", "TIME", CELL_TIME },
	PROCESS_COLUMNS,
	{ "disk", "DISK", CELL_TEXT },
	{ "kind", "KIND", CELL_TEXT },
	{ "sector", "SECTOR", CELL_ID },
	{ "bytes", "SIZE", CELL_SIZE },
	{ "queued_ns", "QUEUED", CELL_DURATION },
	{ "duration_ns", "TOOK", CELL_DURATION },
	{ "error", "ERROR", CELL_TEXT },
	{},
};

static const struct table worst_table = { "worst", "Slowest requests", request_columns };

#define USAGE_COLUMNS \
	{ "count", "REQUESTS", CELL_COUNT }, { "bytes", "SIZE", CELL_SIZE }, TIMING_COLUMNS
#define USAGE_CELLS(usage) \
	{ (usage)->times.count }, { (usage)->bytes }, TIMING_CELLS(&(usage)->times)

static const struct table disk_table = {
	"disks",
	"By disk",
	COLUMNS({ "disk", "DISK", CELL_TEXT }, USAGE_COLUMNS),
	.ranked = true,
};

static const struct table process_table = {
	"processes",
	"By process",
	COLUMNS(PROCESS_COLUMNS, USAGE_COLUMNS),
	.ranked = true,
};

struct place {
	u64 device;
	u64 sector;
};

/* A flush has no sectors, and what stands for its first one changes on the way. */
static struct place place_of(const struct hit *hit)
{
	return (struct place){ (u64)hit->thread->host << 32 | (u32)hit_integer(hit, DEVICE),
			       hit_integer(hit, SECTORS) ? hit_integer(hit, SECTOR) : ~0ULL };
}

static const char **disk_name(struct bio *bio, const struct hit *hit)
{
	u64 device = place_of(hit).device;
	const char **name = map_get(&bio->disk_names, device, const char *);
	char numbers[32];

	if (!*name) {
		snprintf(numbers, sizeof(numbers), "%u:%u", (u32)device >> MINOR_BITS,
			 (u32)device & ((1 << MINOR_BITS) - 1));
		*name = analysis_name(hit->analysis, span_of(numbers));
	}
	return name;
}

static void take_disk(void *bio, const struct hit *hit)
{
	*disk_name(bio, hit) = hit_name(hit, 1);
}

/* Only here is the asking thread sure to be the one that runs. */
static void take_queue(void *state, const struct hit *hit)
{
	struct bio *bio = state;
	struct place place = place_of(hit);

	/* What is merged, or goes to a stacked device, is never issued under this name. */
	if (bio->queued.count == QUEUED_MAX)
		map_free(&bio->queued);
	*map_get(&bio->queued, place, struct request) =
		(struct request){ .queued = hit->time, .thread = hit->thread };
}

static void take_issue(void *state, const struct hit *hit)
{
	struct bio *bio = state;
	struct place place = place_of(hit);
	struct request *queued = map_look(&bio->queued, place);

	*map_get(&bio->issued, place, struct request) = (struct request){
		.queued = queued ? queued->queued : 0,
		.issued = hit->time,
		.sector = hit_integer(hit, SECTORS) ? place.sector : NO_NUMBER,
		.bytes = hit_integer(hit, SECTORS) * SECTOR_BYTES,
		.thread = queued ? queued->thread : hit->thread,
		.disk = *disk_name(bio, hit),
		.kind = hit->fields[KIND] && hit->fields[KIND]->form == FORM_TEXT ?
				hit_name(hit, KIND) :
			hit_integer(hit, KIND) & 1 ? "W" :
						     "R", /* LTTng has flags */
	};
	if (queued)
		map_remove(&bio->queued, queued);
}

static void say_request(struct answer *answer, const struct request *request)
{
	answer_row(answer, { request->issued }, PROCESS_CELLS(request->thread),
		   { .text = request->disk }, { .text = request->kind }, { request->sector },
		   { request->bytes },
		   { request->queued ? elapsed(request->queued, request->issued) : NO_NUMBER },
		   { request->duration }, { .text = request->error });
}

static void charge(struct map *map, u64 key, const struct request *request)
{
	struct usage *usage = map_get(map, key, struct usage);

	histogram_add(&usage->times, request->duration);
	usage->bytes += request->bytes;
	usage->latest = *request;
}

static void take_completion(void *state, const struct hit *hit)
{
	struct bio *bio = state;
	struct place place = place_of(hit);
	struct request *issued = map_look(&bio->issued, place), request, *worst;

	if (!issued)
		return;
	request = *issued;
	map_remove(&bio->issued, issued);
	if (!scope_has(&hit->analysis->scope, request.thread, hit->time))
		return;
	request.duration = elapsed(request.issued, hit->time);
	request.error = error_name(hit_integer(hit, STATUS));
	say_request(bio->inquiry.answer, &request);
	charge(&bio->by_disk, place.device, &request);
	charge(&bio->by_process, thread_process(request.thread), &request);
	histogram_add(&bio->times, request.duration);
	heat_map_add(&bio->heat, hit->time, request.duration);
	if ((worst = worst_add(bio->worst, request.duration)))
		*worst = request;
}

static int start(void *state)
{
	struct bio *bio = state;

	bio->log = (struct table){ "requests", bio->inquiry.values[EACH] ? "Requests" : NULL,
				   request_columns };
	bio->inquiry.log = &bio->log;
	return 0;
}

static void conclude(void *state, struct answer *answer)
{
	struct bio *bio = state;
	autofree struct usage **disks = map_ranked(&bio->by_disk, struct usage, times.sum);
	autofree struct usage **processes = map_ranked(&bio->by_process, struct usage, times.sum);

	answer_finding(answer, "Disk requests: %s. The slowest took %s.",
		       show_count(bio->times.count).text, show_duration(bio->times.max).text);
	answer_histogram(answer, "latency", "Latency", CELL_DURATION, &bio->times);
	answer_heat_map(answer, "Disk latency", &bio->heat);
	answer_table(answer, &disk_table);
	for (struct usage **each = disks; *each; each++)
		answer_row(answer, { .text = (*each)->latest.disk }, USAGE_CELLS(*each));
	answer_table(answer, &process_table);
	for (struct usage **each = processes; *each; each++)
		answer_row(answer, PROCESS_CELLS((*each)->latest.thread), USAGE_CELLS(*each));
	answer_table(answer, &worst_table);
	for (int i = 0; i < WORST_CASES && bio->worst[i].duration; i++)
		say_request(answer, &bio->worst[i]);
}

static void stop(void *state)
{
	struct bio *bio = state;

	histograms_free(&bio->by_disk);
	histograms_free(&bio->by_process);
	histogram_free(&bio->times);
	map_free(&bio->disk_names);
	map_free(&bio->queued);
	map_free(&bio->issued);
}

TABLE_ROW(report, bio) = {
	.name = "bio",
	.summary = "Disk latency, and each request with its process.",
	.record = WORDS("-k", "block_bio_queue", "-k", "block_rq_issue", "-k", "block_rq_complete"),
	.needs = { "block_rq_issue", "block_rq_complete" },
	.parameters = { [EACH] = { "each", NULL, "list every request" } },
	.picture = PICTURE_HEAT_MAP,
	.size = sizeof(struct bio),
	.handlers =
		HANDLERS({ "lttng_statedump_block_device", take_disk, { "dev", "diskname" }, true },
			 { "block_bio_queue", take_queue, REQUEST_FIELDS, true },
			 { "block_rq_issue", take_issue, REQUEST_FIELDS, true },
			 { "block_rq_complete", take_completion, REQUEST_FIELDS, true }),
	.start = start,
	.conclude = conclude,
	.stop = stop,
};
