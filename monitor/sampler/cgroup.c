// SPDX-License-Identifier: MIT
/*
 * Control groups. Version 2 has one hierarchy. Version 1 has one for each controller, and groups
 * of the same path in them share a row.
 */
#include <sys/stat.h>

#include "common/base/cpu_set.h"
#include "common/proc/cgroup.h"
#include "monitor/sampler/poll.h"

#define CGROUPS_MAX 10000
#define DEPTH_MAX 16
#define UNLIMITED_BYTES 0x1p62 /* version 1 writes "no limit" as nearly 2^63 */

struct cgroup_walk {
	struct counter_sampler *sampler;
	const struct controller *controller;
	const char *membership; /* our own */
	struct text path;
	int folder;
};

struct controller {
	const char *name; /* NULL for version 2 */
	void (*read)(const struct cgroup_walk *walk, struct cgroup_row *cgroup);
};

static const struct scan_key cpu_keys[] = {
	{ "usage_usec", COUNTER_cgroup_cpu, 1e-6 },
	{ "nr_periods", COUNTER_cgroup_periods },
	{ "nr_throttled", COUNTER_cgroup_throttles },
	{ "throttled_usec", COUNTER_cgroup_held, 1e-6 },
	{ "throttled_time", COUNTER_cgroup_held, 1e-9 },
	{},
};

static char *read_file(const struct cgroup_walk *walk, const char *name)
{
	return poll_read_short(walk->sampler, walk->folder, name);
}

static double read_number(const struct cgroup_walk *walk, const char *name)
{
	char *text = read_file(walk, name);

	return scan_number(&text);
}

/* A list such as "0-3,8" limits the group only if it leaves out a CPU. */
static void limit_to_cpuset(const struct cgroup_walk *walk, const char *name,
			    struct cgroup_row *cgroup)
{
	char *text = read_file(walk, name);
	struct cpu_set cpus = {};
	u32 count = cpu_set_parse(scan_word(&text), &cpus) ? 0 : cpu_set_count(&cpus);

	if (count && count < row_of(walk->sampler->now, cpu)->online)
		cgroup->cpu_limit = fmin(cgroup->cpu_limit, count);
}

static void read_cache(const struct cgroup_walk *walk, const char *active, const char *inactive,
		       struct cgroup_row *cgroup)
{
	const char *text = isfinite(cgroup->memory_limit) ? read_file(walk, "memory.stat") : NULL;

	cgroup->cache = scan_after(text, active) + scan_after(text, inactive);
}

static void read_pids(const struct cgroup_walk *walk, struct cgroup_row *cgroup)
{
	cgroup->tasks = read_number(walk, "pids.current");
	if (isnan(cgroup->tasks))
		return;
	cgroup->tasks_limit = read_number(walk, "pids.max");
	cgroup->refused_forks = scan_after(read_file(walk, "pids.events"), "max ");
}

static void read_unified_memory(const struct cgroup_walk *walk, struct cgroup_row *cgroup)
{
	const char *events;

	cgroup->memory = read_number(walk, "memory.current");
	if (isnan(cgroup->memory))
		return;
	cgroup->memory_limit =
		fmin(read_number(walk, "memory.max"), read_number(walk, "memory.high"));
	events = read_file(walk, "memory.events");
	cgroup->oom_kills = scan_after(events, "oom_kill ");
	/* From Linux 5.2 that file includes the groups below, which have limits of their own. */
	events = read_file(walk, "memory.events.local") ?: read_file(walk, "memory.events");
	cgroup->limit_hits = scan_after(events, "high ") + scan_after(events, "max ");
	read_cache(walk, "active_file ", "inactive_file ", cgroup);
}

static void read_unified(const struct cgroup_walk *walk, struct cgroup_row *cgroup)
{
	char *quota;

	scan_keys(read_file(walk, "cpu.stat"), cpu_keys, (struct scan_target){ .row = cgroup });
	quota = read_file(walk, "cpu.max");
	cgroup->cpu_limit = scan_number(&quota);
	cgroup->cpu_limit /= scan_number(&quota);
	limit_to_cpuset(walk, "cpuset.cpus.effective", cgroup);
	read_unified_memory(walk, cgroup);
	read_pids(walk, cgroup);
	/* A limit's file is missing at the root, and where its controller is off. */
	cgroup->cpu_limit = fmin(cgroup->cpu_limit, INFINITY);
	cgroup->memory_limit = fmin(cgroup->memory_limit, INFINITY);
	cgroup->tasks_limit = fmin(cgroup->tasks_limit, INFINITY);
	cgroup->cpu_stall = pressure_total(read_file(walk, "cpu.pressure"), "some");
	cgroup->memory_stall = pressure_total(read_file(walk, "memory.pressure"), "some");
	cgroup->io_stall = pressure_total(read_file(walk, "io.pressure"), "some");
}

static void read_legacy_cpu(const struct cgroup_walk *walk, struct cgroup_row *cgroup)
{
	double quota = read_number(walk, "cpu.cfs_quota_us");

	cgroup->cpu_limit = quota / read_number(walk, "cpu.cfs_period_us");
	cgroup->periods = cgroup->throttles = cgroup->held = NAN;
	scan_keys(read_file(walk, "cpu.stat"), cpu_keys, (struct scan_target){ .row = cgroup });
}

static void read_legacy_usage(const struct cgroup_walk *walk, struct cgroup_row *cgroup)
{
	cgroup->cpu = read_number(walk, "cpuacct.usage") / SECOND;
}

static void read_legacy_cpuset(const struct cgroup_walk *walk, struct cgroup_row *cgroup)
{
	limit_to_cpuset(walk, "cpuset.effective_cpus", cgroup);
}

static void read_legacy_memory(const struct cgroup_walk *walk, struct cgroup_row *cgroup)
{
	double limit = read_number(walk, "memory.limit_in_bytes");

	cgroup->memory = read_number(walk, "memory.usage_in_bytes");
	cgroup->memory_limit = limit >= UNLIMITED_BYTES ? INFINITY : limit;
	cgroup->limit_hits = read_number(walk, "memory.failcnt");
	cgroup->oom_kills = scan_after(read_file(walk, "memory.oom_control"), "oom_kill ");
	read_cache(walk, "total_active_file ", "total_inactive_file ", cgroup);
}

/* Where both versions are mounted, version 1 has the controllers, so its values are read last. */
static const struct controller controllers[] = {
	{ NULL, read_unified },		  { "cpu", read_legacy_cpu },
	{ "cpuacct", read_legacy_usage }, { "cpuset", read_legacy_cpuset },
	{ "memory", read_legacy_memory }, { "pids", read_pids },
};

static const char *path_of(const struct cgroup_walk *walk)
{
	return walk->path.length ? walk->path.bytes : "/";
}

/* A group's CPU time includes that of those under it, and their rows follow its own. */
static bool copy_if_idle(const struct cgroup_walk *walk, int parent, const char *name,
			 const struct cgroup_row *earlier)
{
	struct counter_sampler *sampler = walk->sampler;
	const struct counter_table *table = &sampler->before->tables[COUNTERS_cgroup];
	autofree char *file = string_printf("%s/cpu.stat", name);

	if (scan_after(poll_read_short(sampler, parent, file), "usage_usec") * 1e-6 != earlier->cpu)
		return false;
	for (size_t i = earlier->row.index; i < table->rows.count; i++) {
		const struct cgroup_row *row = (const struct cgroup_row *)table->rows.items[i];

		if (!cgroup_is_within(row->path, earlier->path))
			break;
		counter_row_copy(sampler->now, COUNTERS_cgroup, row);
	}
	return true;
}

static void visit(struct cgroup_walk *walk, int parent, const char *name, int depth, bool may_copy);

static void visit_children(struct cgroup_walk *walk, int folder, int depth, bool may_copy)
{
	size_t length = walk->path.length;
	autoclosedir DIR *listing = NULL;
	struct dirent *entry;
	struct stat status;

	/* Each subfolder adds a link to the two that any folder has. */
	if (fstat(folder, &status) || status.st_nlink != 2)
		listing = folder_open(folder, ".");
	while (listing && (entry = readdir(listing))) {
		if (entry->d_type != DT_DIR || string_is(entry->d_name, ".") ||
		    string_is(entry->d_name, ".."))
			continue;
		text_printf(&walk->path, "/%s", entry->d_name);
		visit(walk, folder, entry->d_name, depth + 1, may_copy);
		walk->path.length = length;
	}
}

static void visit(struct cgroup_walk *walk, int parent, const char *name, int depth, bool may_copy)
{
	const struct cgroup_row *earlier = row_find(walk->sampler->before, cgroup, path_of(walk));
	struct counter_sample *now = walk->sampler->now;
	struct cgroup_row *cgroup;
	autoclose int folder = -1;

	if (depth > DEPTH_MAX || now->tables[COUNTERS_cgroup].rows.count >= CGROUPS_MAX) {
		counter_explain(now, COUNTER_cgroup_path,
				"groups past %d, or %d deep, are left out", CGROUPS_MAX, DEPTH_MAX);
		return;
	}
	may_copy = may_copy && earlier && poll_may_copy(walk->sampler, earlier->row.key);
	if (may_copy && copy_if_idle(walk, parent, name, earlier))
		return;
	folder = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return;
	cgroup = row_add(now, cgroup, path_of(walk));
	walk->folder = folder;
	walk->controller->read(walk, cgroup);
	cgroup->encloses =
		cgroup->encloses > 0 ||
		cgroup_holds(walk->membership, walk->controller->name ?: "", cgroup->path);
	visit_children(walk, folder, depth, may_copy);
}

/* Its first mount, or whichever covers that one. */
static const struct mount_entry *find_hierarchy(struct mount_list *mounts, const char *controller)
{
	const struct mount_entry *found = NULL;

	vector_for_each(mount, &mounts->entries)
		if (controller ? string_is(mount->type, "cgroup") &&
					 mount_has_option(mount, controller) :
				 string_is(mount->type, "cgroup2"))
			found = !found || string_is(found->path, mount->path) ? mount : found;
	return found;
}

void poll_cgroups(struct counter_sampler *sampler)
{
	autofree char *membership = string_copy(poll_read(sampler, "proc/self/cgroup"));

	mount_list_refresh(&sampler->mounts);
	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++) {
		const struct mount_entry *mount =
			find_hierarchy(&sampler->mounts, controllers[i].name);
		struct cgroup_walk walk = { sampler, &controllers[i], membership };

		if (!mount)
			continue;
		if (!string_is(mount->subtree, "/"))
			text_add_string(&walk.path, mount->subtree);
		visit(&walk, sampler->root, mount_relative_path(mount), 0, !controllers[i].name);
		text_free(&walk.path);
	}
	if (!sampler->now->tables[COUNTERS_cgroup].rows.count)
		counter_explain(sampler->now, COUNTER_cgroup_path,
				"no cgroup file system is mounted");
}
