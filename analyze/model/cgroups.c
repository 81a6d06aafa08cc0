// SPDX-License-Identifier: MIT
#include "analyze/model/analysis.h"
#include "common/proc/cgroup.h"

static struct control_group **entry_of(struct analysis *analysis, const struct host *host, u64 id)
{
	u64 key[] = { host->index, id };

	return pool_map_get(&analysis->pool, &analysis->cgroups.by_id, key, struct control_group *);
}

static struct control_group *group_new(struct analysis *analysis, const char *name, bool has_path)
{
	struct control_group *group = pool_alloc(&analysis->pool, sizeof(*group));

	*group = (struct control_group){ name, has_path };
	return group;
}

struct control_group *cgroup_by_id(struct analysis *analysis, const struct host *host, u64 id)
{
	struct control_group **known = entry_of(analysis, host, id);

	return *known ?:
			(*known = group_new(analysis, analysis_printf(analysis, "%llu", id), false));
}

/* @unnamed, unless it is NULL, becomes that group if there is none yet. */
static struct control_group *name_group(struct analysis *analysis, struct control_group *unnamed,
					const char *path)
{
	struct control_group **named = pool_map_get_string(
		&analysis->pool, &analysis->cgroups.by_path, path, struct control_group *);

	if (unnamed)
		*unnamed = (struct control_group){ path, true };
	return *named ?: (*named = unnamed ?: group_new(analysis, path, true));
}

struct control_group *cgroup_by_path(struct analysis *analysis, const char *path)
{
	return name_group(analysis, NULL, path);
}

static void learn_path(struct analysis *analysis, const struct host *host, u64 id, const char *path)
{
	struct control_group **known = entry_of(analysis, host, id);

	if (!*known || !(*known)->has_path)
		*known = name_group(analysis, *known, path);
}

void cgroups_from_schema(struct analysis *analysis, struct host *host, const struct schema *schema)
{
	const char *path = schema_setting(schema, "followed_cgroup");
	const char *id = schema_setting(schema, "followed_cgroup_id");

	if (!path || !id || host->followed_cgroup)
		return;
	host->followed_cgroup = analysis_name(analysis, span_of(path));
	host->traces_subset = host->traces_children = true;
	learn_path(analysis, host, strtoull(id, NULL, 10), host->followed_cgroup);
}

/* Whether the trace is of a cgroup, and has to treat the thread otherwise than it has so far. */
static bool has_crossed(const struct thread *thread)
{
	const char *followed = thread->host->followed_cgroup;

	return followed && thread->cgroup && thread->cgroup->has_path &&
	       cgroup_is_within(thread->cgroup->name, followed) != thread_is_traced(thread);
}

/* What is recorded of the process changes now, so no thread's state carries over. */
static void cross(struct analysis *analysis, const struct thread *one)
{
	bool was_traced = thread_is_traced(one);

	for (struct thread *thread = one->process->threads; thread; thread = thread->sibling)
		schedule_forget(analysis, thread);
	one->process->traced_in = was_traced ? 0 : one->host->traced_generation;
}

static void set_cgroup(struct analysis *analysis, struct thread *thread, u64 id)
{
	thread->cgroup_id = id;
	thread->cgroup = cgroup_by_id(analysis, thread->host, id);
}

/* One that turns out to be inside has been there since the start, or since its birth. */
void thread_note_cgroup(struct analysis *analysis, struct thread *thread, u64 id)
{
	if (thread->tid == NO_ID)
		return;
	if (thread->cgroup_id && thread->cgroup_id != id && thread->has_left)
		schedule_split(analysis, thread, analysis->now);
	set_cgroup(analysis, thread, id);
	if (!has_crossed(thread))
		return;
	if (thread_is_traced(thread))
		cross(analysis, thread);
	else
		thread_mark_traced(thread);
}

enum {
	ID,
	PATH,
	HIERARCHY, /* 0 for version 2 */
	MOVED,
};

static void on_path(void *analysis, const struct hit *hit)
{
	if (!hit_integer(hit, HIERARCHY))
		learn_path(analysis, hit->host, hit_integer(hit, ID), hit_name(hit, PATH));
}

/* The event does not say whether a leader has moved alone, which only threaded groups allow. */
static void on_move(void *analysis, const struct hit *hit)
{
	struct thread *moved;

	if (hit_integer(hit, HIERARCHY) || !tid_is_real(hit_integer(hit, MOVED)))
		return;
	moved = thread_get(analysis, hit->host, hit_integer(hit, MOVED));
	for (struct thread *each = moved->process->threads; each; each = each->sibling) {
		if (each != moved && moved != moved->process->leader)
			continue;
		schedule_split(analysis, each, hit->analysis->now);
		set_cgroup(analysis, each, hit_integer(hit, ID));
	}
	if (has_crossed(moved))
		cross(analysis, moved);
}

/* The state dump is slightly late, so it only fills in what is unknown. */
static void on_member(void *state, const struct hit *hit)
{
	struct analysis *analysis = state;
	u32 namespace = hit->host->daemon_namespace, tid = hit_integer(hit, 1);
	struct thread *thread = thread_find(analysis, hit->host, namespace, tid);

	if (!tid_is_real(tid))
		return;
	thread = thread ?: thread_begin(analysis, hit->host, namespace, tid);
	thread_note_cgroup(analysis, thread, thread->cgroup_id ?: hit_integer(hit, ID));
}

void cgroups_listen(struct analysis *analysis)
{
	analysis_listen(
		analysis, analysis,
		HANDLE_ALL("lttng_statedump_cgroup cgroup_mkdir cgroup_attach_task", on_path,
			   "id|dst_id", "path|dst_path", "root|dst_root"),
		HANDLE_ALL("cgroup_attach_task", on_move, "dst_id", "dst_path", "dst_root", "pid"),
		HANDLE_ALL("lttng_statedump_cgroup_thread", on_member, "id", "tid"));
}
