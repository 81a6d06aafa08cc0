// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/bpf/backend.h"

#include <signal.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/proc/namespace.h"
#include "common/proc/process.h"
#include "common/tracefs/perf.h"
#include "consumerd/capture/target.h"
#include "consumerd/session/budget.h"
#include "consumerd/source/kernel/minor_gaps.h"
#include "consumerd/source/kernel/recipe.h"
#include "core/shm.h"

#define LINGERING_MAX 16

static struct bpf_channel *channel_of(struct kernel_link *link)
{
	return container_of(link, struct bpf_channel, link);
}

static void set_gate(struct bpf_channel *channel, u32 bit, bool on)
{
	u32 gate = channel->shared->gate;

	smp_store_release(&channel->shared->gate, on ? gate | bit : gate & ~bit);
}

static void bpf_stop(struct kernel_link *link)
{
	struct bpf_channel *channel = channel_of(link);

	set_gate(channel, GATE_OPEN, false);
	maps_wait_for_programs(channel);
	bell_stop(channel);
	bell_count_missed(channel);
	sites_count_missed(channel);
	samples_enable(channel, false);
	sites_detach(channel);
	channel->running = false;
}

static void bpf_close(struct kernel_link *link)
{
	struct bpf_channel *channel = channel_of(link);
	KEEP_FAILURE();

	if (channel->running)
		bpf_stop(link);
	sites_detach(channel);
	map_for_each(struct bound_site, site, &channel->sites)
		free(site->recipe);
	map_free(&channel->sites);
	samples_close(channel);
	buffer_destroy(link->buffer);
	buffer_destroy(channel->minor_gaps);
	programs_free(channel);
	maps_close(channel);
	free(channel->tracker);
	free(channel->doorbells);
	free(channel);
}

/* A CPU would interrupt itself to wake the daemon, so the rings of isolated ones are polled. */
static int open_buffer(struct bpf_channel *channel, struct channel *owner,
		       const kernel_fields *contexts)
{
	struct buffer_spec spec = { "kernel", "kernel", budget_own_rings(owner),
				    schema_of_contexts(contexts), .counts = owner->counting };

	if (!channel->settings.sampled) {
		spec.geometry = channel->settings.shape;
		spec.geometry.cpus = channel->cpus;
		spec.rings = channel->maps[MAP_SLOTS].memory;
		spec.locate = maps_locate_ring;
		spec.doorbells = channel->doorbells =
			zalloc_apart(struct wisp_doorbell, topology()->groups);
		spec.silent = &channel->has_quiet_cpus;
		channel->has_quiet_cpus = cpu_set_count(&topology()->isolated);
		memcpy(channel->shared->quiet_cpus, topology()->isolated.bits,
		       sizeof(channel->shared->quiet_cpus));
	}
	minor_gaps_attach(owner, &spec, &channel->minor_gaps);
	return buffer_create(owner, &spec, &channel->link.buffer);
}

/* A closed channel keeps its rings, and its places at tracepoints, until its links have closed. */
static void limit_lingering(void)
{
	static u32 opened_meanwhile;

	opened_meanwhile = perf_is_closing() ? opened_meanwhile + 1 : 0;
	if (opened_meanwhile >= LINGERING_MAX)
		perf_finish_closing();
}

static int bpf_open(struct channel *owner, const kernel_fields *contexts, struct kernel_link **link)
{
	const struct kernel_facts *facts = bpf_kernel_facts();
	struct bpf_channel *channel;
	int error;

	if (!facts)
		return -ENODEV;
	limit_lingering();
	channel = zalloc(sizeof(*channel));
	*channel = (struct bpf_channel){ { &bpf_backend },
					 owner->session,
					 facts->settings,
					 .bell_stop = -1,
					 .compared = ctf_clock_compare(true, CLOCK_MONOTONIC) };
	for (u32 i = 0; i < EVENTS_PROGRAMS; i++)
		channel->programs[i].link = -1;
	channel->settings.shape = owner->geometry;
	channel->settings.shape.levels = WISP_LEVELS;
	channel->settings.cycles = owner->session->clock.cycles;
	channel->settings.monotonic_offset = time_namespace_offset();
	channel->settings.counts = !!owner->counting;
	channel->settings.follows_cgroup = !!owner->session->target->cgroup;
	channel->settings.sampled = samples_needed(contexts);
	error = maps_open(channel)			      ?:
			open_buffer(channel, owner, contexts) ?:
								samples_open(channel, contexts);
	if (error)
		bpf_close(&channel->link);
	else
		*link = &channel->link;
	return error;
}

/* The daemon fills in those contexts, too late for a filter. */
static int bpf_check(struct kernel_link *link, const struct kernel_field *field, u32 site_kind)
{
	if (samples_needed(&(kernel_fields){ (struct kernel_field *)field, 1 }))
		return fail(-EOPNOTSUPP, "a filter cannot read '%s' in BPF", field->name);
	return 0;
}

static int bpf_track(struct kernel_link *link, const struct wisp_recipe *tracker)
{
	struct bpf_channel *channel = channel_of(link);

	free(channel->tracker);
	channel->tracker = tracker ? copy_of(tracker, tracker->size) : NULL;
	channel->changed = true;
	return 0;
}

static int bpf_bind(struct kernel_link *link, const struct wisp_place *place,
		    const struct wisp_recipe *recipe)
{
	struct bpf_channel *channel = channel_of(link);
	u64 key[] = { recipe->id, place->number };
	struct wisp_fetch_needs needs;
	struct bound_site *site;
	int error = 0;

	if (wisp_recipe_verify(recipe, recipe->size, &needs))
		return fail(-E2BIG, "'%s' has more fields than a record can hold", place->name);
	site = map_get(&channel->sites, key, struct bound_site);
	if (!site->recipe) {
		*site = (struct bound_site){ *place, .event = -1, .link = -1, .witness = -1 };
		error = site_open(site);
	}
	if (error) {
		map_remove(&channel->sites, site);
		return error;
	}
	free(site->recipe);
	site->recipe = copy_of(recipe, recipe->size);
	site->needs = needs;
	channel->changed = true;
	return 0;
}

static bool remove_site(void *value, void *id)
{
	struct bound_site *site = value;

	if (site->recipe->id != *(u16 *)id)
		return false;
	site_detach(site);
	free(site->recipe);
	return true;
}

static void bpf_unbind(struct kernel_link *link, u16 id)
{
	map_for_each(struct bound_site, site, &channel_of(link)->sites)
		if (site->recipe->id == id)
			site_hand_over(channel_of(link), site);
	map_remove_if(&channel_of(link)->sites, remove_site, &id);
	channel_of(link)->changed = true;
}

int backend_follow_threads(struct bpf_channel *channel)
{
	autofree pid_list family = {};
	int found = 0;

	target_processes(channel->session->target, &family);
	vector_for_each(pid, &family) {
		autofree pid_list threads = {};

		process_threads(*pid, &threads);
		vector_for_each(tid, &threads) {
			int is_new = program_run(channel, PROGRAM_FOLLOW, *tid, false);

			if (is_new < 0)
				return is_new;
			found += is_new;
		}
	}
	return found;
}

/* Asking about no thread tells the programs which process is the daemon. */
static int hook_cgroup(struct bpf_channel *channel, const struct target *target)
{
	autofree pid_list processes = {};
	int error = program_run(channel, PROGRAM_FOLLOW, 0, false);

	cgroup_all_processes(&target->folder, &processes);
	vector_for_each(pid, &processes)
		if (!*pid)
			return fail(-EOPNOTSUPP,
				    "'%s' has processes outside the daemon's pid namespace",
				    target->cgroup);
	channel->shared->cgroup = target->folder.id;
	return error						    ?:
		       program_attach(channel, PROGRAM_CGROUP_MOVE) ?:
		       program_attach(channel, PROGRAM_NEW_TASK);
}

static int hook_process(struct bpf_channel *channel, const struct target *target)
{
	int found = program_attach(channel, PROGRAM_NEW_TASK) ?:
			    program_run(channel, PROGRAM_FOLLOW, target->pid,
					target->launched && !channel->session->was_started);

	if (!found && kill(target->pid, 0))
		return fail(-ESRCH, "process %d has exited", target->pid);
	return found;
}

/* A thread that is started by one which is not yet followed turns up in the next round. */
static int follow_target(struct bpf_channel *channel)
{
	const struct target *target = channel->session->target;
	int found;

	if (target_is_host(&target->spec) || channel->shared->gate & GATE_FOLLOWING)
		return 0;
	found = target->cgroup ? hook_cgroup(channel, target) : hook_process(channel, target);
	while (found >= 0 && (found = backend_follow_threads(channel)) > 0)
		continue;
	if (!found)
		set_gate(channel, GATE_FOLLOWING, true);
	return found;
}

static int settle(struct bpf_channel *channel)
{
	int error = sites_settle(channel) ?: follow_target(channel);

	channel->changed = error;
	return error;
}

static int bpf_settle(struct kernel_link *link)
{
	return channel_of(link)->changed ? settle(channel_of(link)) : 0;
}

static int bpf_start(struct kernel_link *link)
{
	struct bpf_channel *channel = channel_of(link);
	int error;

	channel->running = true;
	error = settle(channel) ?: bell_start(channel);
	if (error) {
		channel->running = false;
		sites_detach(channel);
		return error;
	}
	samples_enable(channel, true);
	channel->shared->started = channel->kprobes_asked_at = session_now(channel->session);
	channel->shared->run++;
	set_gate(channel, GATE_OPEN, true);
	return 0;
}

static void bpf_catch_up(struct kernel_link *link)
{
	struct bpf_channel *channel = channel_of(link);

	if (channel->running) {
		bell_count_missed(channel);
		sites_count_missed(channel);
	}
	if (channel->samples)
		target_flush(channel->session->target);
}

static void bpf_take_code(struct kernel_link *link, u64 slots[WISP_CODE_SLOTS])
{
	memcpy(slots, channel_of(link)->shared->code, WISP_CODE_SLOTS * sizeof(u64));
}

const struct kernel_backend bpf_backend = {
	.name = "BPF",
	.reads_memory = true,
	.open = bpf_open,
	.close = bpf_close,
	.check = bpf_check,
	.track = bpf_track,
	.bind = bpf_bind,
	.unbind = bpf_unbind,
	.settle = bpf_settle,
	.start = bpf_start,
	.stop = bpf_stop,
	.catch_up = bpf_catch_up,
	.take_code = bpf_take_code,
};
