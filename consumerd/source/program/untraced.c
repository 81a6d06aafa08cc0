// SPDX-License-Identifier: MIT
#include "consumerd/source/program/untraced.h"

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/capture/absence.h"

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
	struct target_watch watch;
	struct task_observer observer;
	u64 since; /* on perf's clock */
	struct watch *signal;

	struct untraced_program programs[PROGRAMS_MAX];
	size_t count; /* under READER_GUARD */
	size_t checked;
};

static u64 identity_of(const struct address_space *space)
{
	u64 identity = 0;

	vector_for_each(map, &space->maps)
		identity += wisp_hash(&(*map)->inode, sizeof(u64)) * !!(*map)->inode;
	return identity;
}

static bool is_untraced(const struct untraced_watch *watch, const struct task *process)
{
	const struct target *target = watch->feed->target;

	/* After a loss, its report may have been among the lost records. */
	if (!process->followed || process->waiting || !process->space ||
	    !process->space->complete || target->tasks.lost_until)
		return false;
	/* A process that was running when -p attached was checked at that time. */
	return target->launched ? !process->has_library :
				  !process->reported && process->exec_time > watch->since;
}

static void add_if_untraced(struct task_observer *observer, const struct task *process)
{
	struct untraced_watch *watch = container_of(observer, struct untraced_watch, observer);
	u64 identity = is_untraced(watch, process) ? identity_of(process->space) : 0;
	struct untraced_program *program = watch->programs;

	while (program < watch->programs + watch->count && program->identity != identity)
		program++;
	if (!identity || program < watch->programs + watch->count || watch->count == PROGRAMS_MAX)
		return;
	*program = (struct untraced_program){ identity, process->tid };
	memcpy(program->name, process->name, TASK_NAME_SIZE);
	ranges_for_each(range, &process->space->ranges) {
		struct code_map *map = vector_add(&program->maps);

		*map = address_space_map(range);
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
	const char *program = session->target->program ?: "";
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
	if (target_is_attached(session->target) && absence_has_library(&files)) {
		if (wanted)
			session_note(session,
				     "the events of '%s' are missing: its libwisp did not find "
				     "the daemon, or that it descends from %d, as when its parent "
				     "ends first; record it as a command",
				     program->name, session->target->pid);
		return;
	}
	if (!session->target->launched && is_served(feed->channel))
		return;
	if (!files.count)
		session_note(session, "'%s' ran unrecorded, from files that are out of reach",
			     program->name);
	else if (wanted && !is_probed(session->target, &session->owner, &opened, wanted))
		absence_note(session, program->name, &files);
	else if (session->target->has_helpers &&
		 !is_probed(session->target, &session->owner, &opened, *files.items))
		note_no_helper(session, program->name);
}

static size_t count_programs(const struct untraced_watch *watch)
{
	READER_GUARD(&watch->feed->target->reader);

	return watch->count;
}

/* Runs as soon as a program is added, because its files may soon be deleted. */
static void check_new(void *data)
{
	struct untraced_watch *watch = data;
	size_t count = count_programs(watch);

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
	if (feed->target->has_helpers)
		check_command(feed->channel->session);
	watch->signal = loop_signal(check_new, watch);
	watch->watch.low_latency = true;
	if (!target_watch(&watch->watch, feed->channel, "processes")) {
		watch->since = perf_reader_now(&feed->target->reader);
		watch->observer.program_ended = add_if_untraced;
		tasks_observe(&feed->target->tasks, &watch->observer);
	}
	return watch;
}

static void add_running(struct untraced_watch *watch, struct target *target)
{
	READER_GUARD(&target->reader);

	perf_reader_flush(&target->reader);
	tasks_end_programs(&target->tasks, &watch->observer,
			   perf_reader_now(&target->reader) - START_UP_NS);
}

void untraced_flush(struct untraced_watch *watch)
{
	if (!watch || !watch->watch.target)
		return;
	add_running(watch, watch->watch.target);
	check_new(watch);
}

void untraced_stop(struct untraced_watch *watch)
{
	if (!watch || !watch->watch.target)
		return;
	untraced_flush(watch);
	tasks_unobserve(&watch->watch.target->tasks, &watch->observer);
	target_unwatch(&watch->watch);
}

void untraced_free(struct untraced_watch *watch)
{
	if (!watch)
		return;
	untraced_stop(watch);
	loop_remove(watch->signal);
	for (size_t i = 0; i < watch->count; i++) {
		vector_for_each(map, &watch->programs[i].maps)
			free((char *)map->path);
		free(watch->programs[i].maps.items);
	}
	free(watch);
}
