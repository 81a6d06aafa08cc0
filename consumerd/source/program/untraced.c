// SPDX-License-Identifier: MIT
#include "consumerd/source/program/untraced.h"

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/capture/absence.h"
#include "consumerd/capture/pump.h"

#define RING_SIZE (128 * KIB)
#define PROGRAMS_MAX 64
#define START_UP_NS (250 * MILLISECOND) /* a process that runs on may not have reported yet */

/* Processes that map the same files count as one program. */
struct untraced_program {
	u64 identity;
	pid_t pid;
	char name[TASK_NAME_SIZE];
	VECTOR(struct code_map) maps; /* they own their paths */
};

struct untraced_watch {
	struct feed *feed;
	struct pump pump;
	struct processes processes;
	struct watch *signal;
	bool closed;

	struct untraced_program programs[PROGRAMS_MAX];
	size_t count; /* under the pump's lock */
	size_t checked;
};

static void add_if_untraced(void *data, const struct process *process)
{
	struct untraced_watch *watch = data;
	struct untraced_program *program = watch->programs;
	u64 identity = 0;

	if (!process->followed || process->waiting || watch->pump.overrun ||
	    READ_ONCE(watch->closed) ||
	    (watch->processes.target->launched ? process->has_library : process->reported))
		return;
	/* A process that was running when -p attached was checked at that time. */
	if (!watch->processes.target->launched && !process->began)
		return;
	vector_for_each(mapping, &process->mappings)
		identity += wisp_hash(&mapping->map.inode, sizeof(u64)) * !!mapping->map.inode;
	while (program < watch->programs + watch->count && program->identity != identity)
		program++;
	if (!identity || program < watch->programs + watch->count || watch->count == PROGRAMS_MAX)
		return;
	*program = (struct untraced_program){ identity, process->id };
	memcpy(program->name, process->name, TASK_NAME_SIZE);
	vector_for_each(mapping, &process->mappings) {
		struct code_map *map = vector_add(&program->maps);

		*map = mapping->map;
		map->path = string_copy(map->path);
	}
	watch->count++;
	loop_poke(watch->signal);
}

/* If no preload can reach the command, the uprobe source records its probes instead. */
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

static void note_no_helper(struct session *session, const char *name)
{
	session_note(
		session,
		"no helper could be preloaded into '%s': that takes a dynamic program without "
		"special rights that keeps its LD_PRELOAD; root can probe its functions with -e",
		name);
}

/* The command itself can be checked from its file, even where perf is forbidden. */
static void check_command(struct session *session)
{
	const char *program = session->target.program ?: "";
	autobinaries struct binaries opened = {};
	autofree image_list own = {};
	ACT_AS(&session->owner);

	binaries_add_program(&opened, program, &own);
	if (absence_foreseen(&own, &session->owner))
		note_no_helper(session, basename(program));
}

static void check_program(const struct feed *feed, const struct untraced_program *program)
{
	struct session *session = feed->channel->session;
	autobinaries struct binaries opened = {};
	autofree image_list files = {};
	struct image *wanted;
	ACT_AS(&session->owner);

	vector_for_each(map, &program->maps)
		binaries_add_mapped(&opened, program->pid, map, &files);
	wanted = absence_wanted_file(&files, feed);
	if (!session->target.launched && absence_has_library(&files)) {
		if (wanted)
			session_note(session,
				     "the events of '%s' are missing: its libwisp did not find "
				     "the daemon, or that it descends from %d, as when its parent "
				     "ends first; record it as a command",
				     program->name, session->target.pid);
		return;
	}
	if (!session->target.launched && is_served(feed->channel))
		return;
	if (!files.count)
		session_note(session, "'%s' ran unrecorded, from files that are out of reach",
			     program->name);
	else if (wanted && !is_probed(&session->target, &session->owner, &opened, wanted))
		absence_note(session, program->name, &files);
	else if (session->target.has_helpers &&
		 !is_probed(&session->target, &session->owner, &opened, *files.items))
		note_no_helper(session, program->name);
}

/* Runs as soon as a program is added, because its files may soon be deleted. */
static void check_new(void *data)
{
	struct untraced_watch *watch = data;
	size_t count;

	pthread_mutex_lock(&watch->pump.lock);
	count = watch->count;
	pthread_mutex_unlock(&watch->pump.lock);
	while (watch->checked < count)
		check_program(watch->feed, &watch->programs[watch->checked++]);
	if (count == PROGRAMS_MAX)
		session_note(watch->feed->channel->session,
			     "%d programs ran without libwisp; later ones were not looked at",
			     PROGRAMS_MAX);
}

struct untraced_watch *untraced_start(struct feed *feed)
{
	struct untraced_watch *watch = zalloc(sizeof(*watch));

	watch->feed = feed;
	if (feed->channel->session->target.has_helpers)
		check_command(feed->channel->session);
	watch->signal = loop_signal(check_new, watch);
	watch->processes = (struct processes){ &feed->channel->session->target,
					       .on_end = add_if_untraced, .data = watch };
	watch->pump = (struct pump){ RING_SIZE, .processes = &watch->processes };
	pump_watch(&watch->pump, feed->channel);
	return watch;
}

void untraced_flush(struct untraced_watch *watch)
{
	struct pump *pump = watch ? &watch->pump : NULL;

	if (!pump || !pump->channel)
		return;
	pthread_mutex_lock(&pump->lock);
	pump_drain(pump);
	for (int i = 0; i < PROCESS_BUCKETS; i++)
		for (struct process *each = watch->processes.buckets[i]; each; each = each->next)
			if (each->began + START_UP_NS < now_ns(CLOCK_MONOTONIC))
				add_if_untraced(watch, each);
	pthread_mutex_unlock(&pump->lock);
	check_new(watch);
}

void untraced_stop(struct untraced_watch *watch)
{
	untraced_flush(watch);
	if (watch)
		WRITE_ONCE(watch->closed, true);
}

void untraced_free(struct untraced_watch *watch)
{
	if (!watch)
		return;
	pump_close(&watch->pump);
	processes_free(&watch->processes);
	loop_remove(watch->signal);
	for (size_t i = 0; i < watch->count; i++) {
		vector_for_each(map, &watch->programs[i].maps)
			free((char *)map->path);
		free(watch->programs[i].maps.items);
	}
	free(watch);
}
