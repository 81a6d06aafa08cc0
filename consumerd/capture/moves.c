// SPDX-License-Identifier: MIT
#include "common/base/error.h"
#include "common/proc/cgroup.h"
#include "common/proc/namespace.h"
#include "common/tracefs/tracefs.h"
#include "consumerd/capture/target.h"
#include "consumerd/session/session.h"

#define TRACEPOINT "cgroup:cgroup_attach_task"

static const char *string_at(struct cursor raw, u32 offset)
{
	cursor_take(&raw, cursor_u32_at(raw, offset) & 0xffff);
	return cursor_string(&raw);
}

static bool take_move(struct evsel *evsel, struct perf_sample *sample)
{
	struct target *target = container_of(evsel, struct target, moves.evsel);
	const struct cgroup_moves *moves = &target->moves;
	const char *path = string_at(sample->raw, moves->path_at);

	if (!cursor_u32_at(sample->raw, moves->hierarchy_at))
		tasks_take_move(&target->tasks, cursor_u32_at(sample->raw, moves->pid_at),
				string_at(sample->raw, moves->name_at),
				cgroup_is_within(path, target->folder.path),
				sample->context.perf_time);
	return true;
}

static u32 offset_of(struct tep_event *event, const char *name)
{
	const struct tep_format_field *field = tep_find_field(event, name);

	return field ? field->offset : 0;
}

static int open_moves(struct target *target)
{
	autoformat struct tracefs_format format = {};
	autoclose int tracefs = tracefs_open();
	int error = tracefs < 0 ? tracefs : format_read(tracefs, TRACEPOINT, &format);

	if (error)
		return error;
	/* The tracepoint gives the host's own ids and paths. */
	if (processes_namespaced(&(struct stat){}) ||
	    process_namespace(0, "cgroup") != FIRST_CGROUP_NAMESPACE)
		return fail(-EOPNOTSUPP, "the daemon is in a namespace");
	target->moves = (struct cgroup_moves){
		{ { PERF_TYPE_TRACEPOINT, .config = format.event->id, .sample_period = 1,
		    .sample_type = PERF_SAMPLE_RAW },
		  TRACEPOINT,
		  .whole_host = true,
		  .auxiliary = true,
		  .take = take_move },
		offset_of(format.event, "dst_root"),
		offset_of(format.event, "pid"),
		offset_of(format.event, "dst_path"),
		offset_of(format.event, "comm"),
	};
	return evlist_add(&target->sideband, &target->moves.evsel);
}

void moves_watch(struct target *target)
{
	if (open_moves(target))
		session_note(target->session,
			     "probes and stacks may miss a running process that is moved into the "
			     "cgroup: %s",
			     failure());
}
