// SPDX-License-Identifier: MIT
/*
 * A source without events. It follows the processes of `wisp record` through perf, and names each
 * program that has wanted probes but whose library never reported (see ust/start.c).
 */
#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/capture/absence.h"
#include "consumerd/capture/pump.h"

#define RING_SIZE (128 * KIB)
#define ABSENTEES_MAX 64
#define START_UP_NS (250 * MILLISECOND) /* a process that runs on may not have reported yet */

/* One for each different set of files. */
struct absentee {
	u64 identity;
	pid_t pid;
	char name[TASK_NAME_SIZE];
	VECTOR(struct code_map) maps; /* they own their paths */
};

struct roll_call {
	struct pump pump;
	struct processes processes;
	struct watch *signal;
	bool closed;

	struct absentee absentees[ABSENTEES_MAX];
	size_t count; /* under the pump's lock */
	size_t judged;
};

static bool takes(const struct channel *channel, const struct rule *rule)
{
	return !rule && channel->domain == DOMAIN_USER && channel->session->target.pid &&
	       !channel_has_context(channel, "callstack_user");
}

static void mark_if_absent(void *data, const struct process *process)
{
	struct roll_call *roll = data;
	struct absentee *absentee = roll->absentees;
	u64 identity = 0;

	if (!process->followed || process->waiting || roll->pump.overrun ||
	    READ_ONCE(roll->closed) ||
	    (roll->processes.target->launched ? process->has_library : process->reported))
		return;
	/* Those that -p found running were judged then. */
	if (!roll->processes.target->launched && !process->began)
		return;
	vector_for_each(mapping, &process->mappings)
		identity += wisp_hash(&mapping->map.inode, sizeof(u64)) * !!mapping->map.inode;
	while (absentee < roll->absentees + roll->count && absentee->identity != identity)
		absentee++;
	if (!identity || absentee < roll->absentees + roll->count || roll->count == ABSENTEES_MAX)
		return;
	*absentee = (struct absentee){ identity, process->id };
	memcpy(absentee->name, process->name, TASK_NAME_SIZE);
	vector_for_each(mapping, &process->mappings) {
		struct code_map *map = vector_add(&absentee->maps);

		*map = mapping->map;
		map->path = string_copy(map->path);
	}
	roll->count++;
	loop_poke(roll->signal);
}

/* The probes of a command that no preload reaches are the uprobe source's. */
static bool is_probed(const struct target *target, const struct peer *owner,
		      struct binaries *opened, const struct image *file)
{
	autofree image_list own = {};

	binaries_add_program(opened, target->program ?: "", &own);
	vector_for_each(each, &own)
		if (*each == file)
			return absence_foreseen(&own, owner);
	return false;
}

/* Under -p, the uprobe source then takes the probes of later programs too. */
static bool is_served(const struct channel *channel)
{
	vector_for_each(rule, &channel->rules)
		if ((*rule)->served)
			return true;
	return false;
}

static void note_helpless(struct session *session, const char *name)
{
	session_note(
		session,
		"no helper could be preloaded into '%s': that takes a dynamic program without "
		"special rights that keeps its LD_PRELOAD; root can probe its functions with -e",
		name);
}

/* This much needs no perf. */
static void judge_command(struct session *session)
{
	const char *program = session->target.program ?: "";
	autobinaries struct binaries opened = {};
	autofree image_list own = {};
	ACT_AS(&session->owner);

	binaries_add_program(&opened, program, &own);
	if (absence_foreseen(&own, &session->owner))
		note_helpless(session, basename(program));
}

static void judge(const struct feed *feed, const struct absentee *absentee)
{
	struct session *session = feed->channel->session;
	autobinaries struct binaries opened = {};
	autofree image_list files = {};
	struct image *wanted;
	ACT_AS(&session->owner);

	vector_for_each(map, &absentee->maps)
		binaries_add_mapped(&opened, absentee->pid, map, &files);
	wanted = absence_wanted_file(&files, feed);
	if (!session->target.launched && absence_has_library(&files)) {
		if (wanted)
			session_note(session,
				     "the events of '%s' are missing: its libwisp did not find "
				     "the daemon, or that it descends from %d, as when its parent "
				     "ends first; record it as a command",
				     absentee->name, session->target.pid);
		return;
	}
	if (!session->target.launched && is_served(feed->channel))
		return;
	if (!files.count)
		session_note(session, "'%s' ran unrecorded, from files that are out of reach",
			     absentee->name);
	else if (wanted && !is_probed(&session->target, &session->owner, &opened, wanted))
		absence_note(session, absentee->name, &files);
	else if (session->target.has_helpers &&
		 !is_probed(&session->target, &session->owner, &opened, *files.items))
		note_helpless(session, absentee->name);
}

/* Soon, while their files are still there. */
static void judge_new(void *data)
{
	const struct feed *feed = data;
	struct roll_call *roll = feed->state;
	size_t count;

	pthread_mutex_lock(&roll->pump.lock);
	count = roll->count;
	pthread_mutex_unlock(&roll->pump.lock);
	while (roll->judged < count)
		judge(feed, &roll->absentees[roll->judged++]);
	if (count == ABSENTEES_MAX)
		session_note(feed->channel->session,
			     "%d programs ran without libwisp; later ones were not looked at",
			     ABSENTEES_MAX);
}

/*
 * A program has nothing to report until the rules are out, so this comes after that. Where perf is
 * forbidden, the recording goes on without.
 */
static void begin(struct feed *feed)
{
	struct roll_call *roll = feed->state;

	if (roll->signal || !channel_running(feed->channel))
		return;
	if (feed->channel->session->target.has_helpers)
		judge_command(feed->channel->session);
	roll->signal = loop_signal(judge_new, feed);
	roll->processes = (struct processes){ &feed->channel->session->target,
					      .on_end = mark_if_absent, .data = roll };
	roll->pump = (struct pump){ RING_SIZE, .processes = &roll->processes };
	pump_watch(&roll->pump, feed->channel);
}

static void flush(struct feed *feed)
{
	struct roll_call *roll = feed->state;
	struct pump *pump = &roll->pump;

	if (!pump->channel)
		return;
	pthread_mutex_lock(&pump->lock);
	pump_drain(pump);
	for (int i = 0; i < PROCESS_BUCKETS; i++)
		for (struct process *each = roll->processes.buckets[i]; each; each = each->next)
			if (each->began + START_UP_NS < now_ns(CLOCK_MONOTONIC))
				mark_if_absent(roll, each);
	pthread_mutex_unlock(&pump->lock);
	judge_new(feed);
}

/* Nor has one that starts as they are withdrawn. */
static int update(struct feed *feed)
{
	struct roll_call *roll = feed->state = feed->state ?: zalloc(sizeof(*roll));

	if (roll->signal && !channel_running(feed->channel)) {
		flush(feed);
		WRITE_ONCE(roll->closed, true);
	}
	return 0;
}

static void release(struct feed *feed)
{
	struct roll_call *roll = feed->state;

	pump_close(&roll->pump);
	processes_free(&roll->processes);
	loop_remove(roll->signal);
	for (size_t i = 0; i < roll->count; i++) {
		vector_for_each(map, &roll->absentees[i].maps)
			free((char *)map->path);
		free(roll->absentees[i].maps.items);
	}
	free(roll);
}

TABLE_ROW(source, roll_call) = {
	.takes = takes,
	.update = update,
	.updated = begin,
	.flush = flush,
	.release = release,
};
