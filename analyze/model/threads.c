// SPDX-License-Identifier: MIT
#include "analyze/model/analysis.h"
#include "common/base/text.h"

static u64 key_of(const struct event *event, u32 id)
{
	return (u64)event->class->schema->host_index << 32 | id;
}

static struct host *host_of(struct analysis *analysis, const struct event *event)
{
	return vector_reach(&analysis->threads.hosts, event->class->schema->host_index);
}

static struct thread *thread_new(struct analysis *analysis, const struct event *event, u32 tid)
{
	struct thread *thread = analysis_alloc(analysis, sizeof(*thread));
	u64 key = key_of(event, tid);

	thread->tid = tid;
	thread->pid = tid ? NO_ID : 0;
	thread->host = event->class->schema->host_index;
	thread->index = analysis->threads.all.count;
	thread->name = analysis_name(analysis, span_of(tid ? "?" : "idle"));
	*vector_add(&analysis->threads.all) = thread;
	return *map_get(&analysis->threads.by_id, key, struct thread *) = thread;
}

struct thread *thread_get(struct analysis *analysis, const struct event *event, u32 tid)
{
	u64 key = key_of(event, tid);
	struct thread **known = map_look(&analysis->threads.by_id, key);

	return known ? *known : thread_new(analysis, event, tid);
}

const struct thread *thread_leader(const struct analysis *analysis, const struct thread *thread)
{
	u64 key = thread_process(thread);
	struct thread **leader = map_look(&analysis->threads.by_id, key);

	if (!leader || thread->pid == thread->tid || string_is((*leader)->name, "?"))
		return thread;
	return *leader;
}

struct cpu *cpu_of(struct analysis *analysis, const struct event *event)
{
	struct host *host = host_of(analysis, event);

	return vector_reach(&host->cpus, event->cpu % CPUS_MAX);
}

void thread_rename(struct analysis *analysis, struct thread *thread, struct span name)
{
	name.size = strnlen(name.bytes, name.size);
	if (thread->tid && name.size &&
	    (strncmp(thread->name, name.bytes, name.size) || thread->name[name.size]))
		thread->name = analysis_name(analysis, name);
}

void identity_find(struct analysis *analysis, struct identity *identity, const struct event *event)
{
	const struct event_class *class = event->class;
	const struct field *name = class_context(class, "procname");
	struct host *host = host_of(analysis, event);

	host->followed = host->followed ?: schema_setting(class->schema, "followed_pid");
	host->has_switches |=
		class->schema->is_kernel && trace_find_class(analysis->trace, "sched_switch");
	host->has_forks |=
		class->schema->is_kernel && trace_find_class(analysis->trace, "sched_process_fork");
	identity->ownerless =
		names_match("counters:* symbols:function *statedump_kernel_symbol", class->name);
	identity->tid = class_context(class, "tid");
	identity->pid = class_context(class, "pid");
	identity->inner_tid = class_context(class, "vtid");
	identity->inner_pid = class_context(class, "vpid");
	identity->name = name && name->form == FORM_TEXT ? name : NULL;
}

/* Kernel events that carry both ids teach which thread a program in a namespace means. */
static u32 find_tid(struct analysis *analysis, const struct identity *identity,
		    const struct event *event)
{
	u32 inner = event_integer(event, identity->inner_tid ?: identity->inner_pid);
	u32 outer = event_integer(event, identity->tid ?: identity->pid), *known;
	u64 key = key_of(event, inner);

	if (identity->tid || !(identity->inner_tid || identity->inner_pid)) {
		if (identity->inner_tid && inner && inner != outer)
			*map_get(&analysis->threads.by_inner_id, key, u32) = outer;
		return outer;
	}
	known = analysis->threads.by_inner_id.count ?
			map_look(&analysis->threads.by_inner_id, key) :
			NULL;
	return known ? *known : inner;
}

struct thread *thread_identify(struct analysis *analysis, const struct identity *identity,
			       const struct event *event)
{
	struct cpu *cpu = cpu_of(analysis, event);
	struct thread *thread = cpu->latest;
	u32 tid;

	if (!identity->tid && !identity->inner_tid && !identity->ownerless && cpu->running)
		tid = cpu->running->tid;
	else if (identity->tid || identity->inner_tid || identity->pid || identity->inner_pid)
		tid = find_tid(analysis, identity, event);
	else
		tid = NO_ID;
	if (!thread || thread->tid != tid || thread->exiting)
		thread = cpu->latest = thread_get(analysis, event, tid);
	thread->last_seen = event->time;
	if (identity->pid || (identity->inner_pid && thread->pid == NO_ID))
		thread->pid = event_integer(event, identity->pid ?: identity->inner_pid);
	if (identity->name)
		thread_rename(analysis, thread, event_bytes(event, identity->name));
	return thread;
}

static void take_fork(void *analysis, const struct hit *hit)
{
	struct thread *child = thread_get(analysis, hit->event, hit_integer(hit, 0));

	if (child->exiting)
		child = thread_new(analysis, hit->event, child->tid);
	child->parent = hit->thread;
	child->followed = thread_is_followed(analysis, hit->thread);
	if (hit->fields[1])
		child->pid = hit_integer(hit, 1);
	thread_rename(analysis, child, hit_text(hit, 2));
}

static void take_exit(void *analysis, const struct hit *hit)
{
	thread_get(analysis, hit->event, hit_integer(hit, 0))->exiting = true;
}

/* Whichever thread calls exec becomes the main one. */
static void take_exec(void *analysis, const struct hit *hit)
{
	struct thread *thread = thread_get(analysis, hit->event, hit_integer(hit, 0));
	struct span path = hit_text(hit, 1);
	const char *slash = memrchr(path.bytes, '/', path.size);
	const char *name = slash ? slash + 1 : path.bytes;
	const struct thread *caller =
		hit->fields[3] ? thread_get(analysis, hit->event, hit_integer(hit, 3)) : thread;

	thread->call = caller->call;
	thread->call_time = caller->call_time;
	thread->in_call = caller->in_call;
	thread->pid = thread->tid;
	thread->exiting = false;
	if (!hit->fields[2])
		thread->name = analysis_name(analysis,
					     (struct span){ name, path.bytes + path.size - name });
}

static void take_state_dump(void *analysis, const struct hit *hit)
{
	struct thread *thread = thread_get(analysis, hit->event, hit_integer(hit, 0));

	thread->pid = hit_integer(hit, 1);
	thread_rename(analysis, thread, hit_text(hit, 2));
	if (!thread->parent)
		thread->parent = thread_get(analysis, hit->event, hit_integer(hit, 3));
}

static void take_call_entry(void *analysis, const struct hit *hit)
{
	hit->thread->call = hit_short_name(hit, "_entry_");
	hit->thread->call_time = hit->time;
	hit->thread->in_call = true;
}

/* An exit whose entry is not in the trace must not be taken for the end of an earlier call. */
static void take_call_exit(void *analysis, const struct hit *hit)
{
	const char *name = hit_short_name(hit, "_exit_");

	if (!hit->thread->in_call || hit->thread->call != name)
		hit->thread->call_time = 0;
	hit->thread->call = name;
	hit->thread->in_call = false;
}

static bool is_listed(const char *list, u32 id)
{
	for (char *rest; *list; list = rest + !!*rest)
		if (strtoul(list, &rest, 10) == id)
			return true;
	return false;
}

bool thread_is_followed(struct analysis *analysis, struct thread *thread)
{
	const struct host *host = &analysis->threads.hosts.items[thread->host];

	if (thread->followed || !host->followed)
		return true;
	/* Without forks to say who the children are, a higher id is the best sign of one. */
	if (!host->has_forks && thread->tid != NO_ID &&
	    thread->tid > strtoul(host->followed, NULL, 10))
		return true;
	thread->followed =
		is_listed(host->followed, thread->tid) || is_listed(host->followed, thread->pid);
	return thread->followed;
}

void threads_listen(struct analysis *analysis)
{
	static const struct handler handlers[] = {
		{ "sched_process_fork",
		  take_fork,
		  { "child_tid", "child_pid", "child_comm" },
		  true },
		{ "sched_process_exit", take_exit, { "tid" }, true },
		{ "sched_process_exec",
		  take_exec,
		  { "tid", "filename", "$ctx.procname", "old_tid" },
		  true },
		{ "lttng_statedump_process_state",
		  take_state_dump,
		  { "tid", "pid", "name", "ppid" },
		  true },
		{ CALL_ENTRIES, take_call_entry, {}, true },
		{ CALL_EXITS, take_call_exit, {}, true },
		{},
	};

	analysis_listen(analysis, handlers, analysis);
}

void threads_free(struct threads *threads)
{
	vector_for_each(host, &threads->hosts)
		free(host->cpus.items);
	free(threads->hosts.items);
	free(threads->all.items);
	map_free(&threads->by_id);
	map_free(&threads->by_inner_id);
}
