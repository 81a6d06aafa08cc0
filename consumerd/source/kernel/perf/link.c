// SPDX-License-Identifier: MIT
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/tracefs/syscall.h"
#include "common/tracefs/tracefs.h"
#include "consumerd/capture/processes.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/perf/link.h"
#include "consumerd/source/kernel/perf/renumbered.h"
#include "consumerd/source/kernel/perf/width.h"
#include "consumerd/source/kernel/recipe.h"

#define DRAIN_EVERY_MS 100
#define FILTERED_CALLS_MAX 32 /* past which the kernel's filter costs more than it saves */
#define REGISTER_ARGUMENTS 6

static struct perf_link *perf_of(struct kernel_link *link)
{
	return container_of(link, struct perf_link, link);
}

static void unlock(struct perf_link **link)
{
	pthread_mutex_unlock(&(*link)->lock);
}

/* Declares `link`, locked until the function returns. */
#define LOCKED(link, base)                                                       \
	__attribute__((cleanup(unlock))) struct perf_link *link = perf_of(base); \
	pthread_mutex_lock(&link->lock)

static void add_cpus(struct perf_link *link)
{
	if (link->running && taps_add_cpus(link))
		session_note(link->link.buffer->channel->session, "a new CPU is not traced: %s",
			     failure());
}

/* Drains, and lists what to wait for next. */
static void take_turn(struct kernel_link *base, struct pollfd *rings)
{
	LOCKED(link, base);

	samples_drain(link, false);
	add_cpus(link);
	for (u32 cpu = 0; cpu < link->cpu_count; cpu++) {
		const struct perf_ring *ring = &link->cpus[cpu].ring;

		rings[cpu] = (struct pollfd){ ring->control ? ring->fd : -1, POLLIN };
	}
}

static void *run(void *base)
{
	struct perf_link *link = perf_of(base);
	autofree struct pollfd *fds = zalloc((link->cpu_count + 1) * sizeof(*fds));

	for (fds[0] = (struct pollfd){ link->nudge, POLLIN }; !fds[0].revents;) {
		take_turn(base, fds + 1);
		poll(fds, link->cpu_count + 1, DRAIN_EVERY_MS);
	}
	return NULL;
}

static void tell_syscall_bpf(struct perf_link *link, u32 slot)
{
	if (link->syscall_bpf && slot < WISP_SYSCALLS)
		syscall_bpf_set_call(link->syscall_bpf, slot,
				     link->calls[WISP_SITE_SYSCALL_ENTRY][slot].recipe,
				     link->calls[WISP_SITE_SYSCALL_EXIT][slot].recipe);
}

static void unbind_calls(struct perf_link *link, int id)
{
	for (u32 kind = WISP_SITE_SYSCALL_ENTRY; kind <= WISP_SITE_SYSCALL_EXIT; kind++) {
		for (u32 slot = 0; slot < ARRAY_SIZE(link->calls[kind]); slot++) {
			struct wisp_recipe **recipe = &link->calls[kind][slot].recipe;

			if (!*recipe || (id >= 0 && (*recipe)->id != id))
				continue;
			free(steal(*recipe));
			tell_syscall_bpf(link, slot);
		}
	}
}

static void link_free(struct perf_link *link)
{
	for (u32 cpu = 0; cpu < link->cpu_count; cpu++) {
		taps_drop_cpu(link, cpu);
		free(link->cpus[cpu].user_copy);
	}
	while (link->taps)
		tap_close(link, link->taps);
	unbind_calls(link, -1);
	vector_for_each(fd, &link->counter_fds)
		perf_close_later(*fd);
	free(link->counter_fds.items);
	free(link->tracker);
	pidns_bpf_free(link->pidns_bpf);
	syscall_bpf_free(link->syscall_bpf);
	stacks_close(link->stacks);
	buffer_destroy(link->link.buffer);
	buffer_destroy(link->minor_gaps);
	cleanup_close(&link->tracefs);
	cleanup_close(&link->nudge);
	free(link->spouts.items);
	free(link->cpus);
	free(link);
}

static void perf_close(struct kernel_link *base)
{
	eventfd_write(perf_of(base)->nudge, 1);
	pthread_join(perf_of(base)->thread, NULL);
	link_free(perf_of(base));
}

static int perf_check(struct kernel_link *base, const struct kernel_field *field, u32 site_kind)
{
	const u32 stacked = offsetof(struct wisp_raw_kprobe, arguments[REGISTER_ARGUMENTS]);

	for (const struct wisp_step *step = field->steps; step < field->steps + field->step_count;
	     step++) {
		if ((step->kind == WISP_STEP_FACT && !samples_know_fact(step->from)) ||
		    (site_kind >= WISP_SITE_KPROBE &&
		     (step->kind == WISP_STEP_LOAD ||
		      (step->kind == WISP_STEP_MOVE && step->from >= stacked))))
			return fail(-EOPNOTSUPP,
				    "'%s' cannot be had through perf_event_open; it needs wisp.ko, "
				    "which `make kmod` builds",
				    field->name);
	}
	return 0;
}

/* The common fields take 8 bytes on most kernels, but 12 on those that have lazy preemption's
 * count. */
static int read_layout(struct perf_link *link)
{
	autoformat struct tracefs_format format = {};
	int error = format_read(link->tracefs, "sched:sched_switch", &format);

	if (error)
		return error;
	for (const struct tep_format_field *field = format.event->format.common_fields; field;
	     field = field->next)
		link->first_word = round_up(field->offset + field->size, sizeof(u64));
	return switches_describe(&link->switches, format.event);
}

static int set_up(struct perf_link *link, struct channel *channel, const kernel_fields *contexts)
{
	struct buffer_spec spec = { "kernel", "kernel", channel->geometry };
	int error = link->tracefs < 0 ? link->tracefs : read_layout(link);

	vector_for_each(context, contexts)
		error = error ?: perf_check(&link->link, context, WISP_SITE_TRACEPOINT);
	if (error)
		return error;
	vector_for_each(context, contexts)
		if (context->steps->kind == WISP_STEP_FACT &&
		    context->steps->from >= WISP_FACT_COUNTER)
			link->counters |= 1U << (context->steps->from - WISP_FACT_COUNTER);
	link->counts_lost &= !link->counters;
	spec.contexts = schema_of_contexts(contexts);
	if (channel->session->mode != MODE_SNAPSHOT)
		minor_gaps_attach(&spec, &link->minor_gaps);
	perf_clock_start(&link->clock, channel->session->clock.cycles);
	error = buffer_create(channel, &spec, &link->link.buffer);
	if (!error && kernel_field_find(contexts, "callstack_user"))
		error = stacks_open(channel, &link->stacks);
	link->ring_size = taps_ring_size(link, channel);
	error = error ?: taps_add_cpus(link);
	if (error)
		return error;
	link->nudge = eventfd(0, EFD_CLOEXEC);
	if (link->nudge < 0 || (errno = pthread_create(&link->thread, NULL, run, &link->link)))
		return fail_errno("cannot start a thread");
	pthread_setname_np(link->thread, "wisp-perf");
	return 0;
}

static int perf_link_open(struct channel *channel, const kernel_fields *contexts,
			  struct kernel_link **opened)
{
	struct perf_link *link = zalloc(sizeof(*link));
	int error;

	link->link.backend = &perf_backend;
	link->cpu_count = channel->geometry.cpus;
	link->cpus = zalloc(link->cpu_count * sizeof(*link->cpus));
	link->own_pid = getpid();
	link->kernel_stacks = kernel_field_find(contexts, "callstack_kernel");
	link->counts_lost = true;
	link->tasks.namespaced = processes_namespaced(&(struct stat){});
	link->nudge = -1;
	link->tracefs = tracefs_open();
	pthread_mutex_init(&link->lock, NULL);
	error = set_up(link, channel, contexts);
	if (error)
		link_free(link);
	else
		*opened = &link->link;
	return error;
}

static bool perf_can_peek(struct kernel_link *base, u32 slot)
{
	LOCKED(link, base);

	if (!link->syscall_bpf_tried) {
		link->syscall_bpf_tried = true;
		link->syscall_bpf = syscall_bpf_load(link->cpu_count);
		for (u32 cpu = 0; link->syscall_bpf && cpu < link->cpu_count; cpu++)
			if (link->cpus[cpu].ring.control &&
			    syscall_bpf_output_to(link->syscall_bpf, cpu, link->cpus[cpu].ring.fd))
				syscall_bpf_free(steal(link->syscall_bpf));
		if (!link->syscall_bpf)
			session_note(base->buffer->channel->session,
				     "system calls' paths are recorded as addresses: reading them "
				     "takes wisp.ko or BPF");
	}
	return link->syscall_bpf && slot < WISP_SYSCALLS;
}

static int perf_follow(struct kernel_link *base, pid_t pid, bool launched)
{
	LOCKED(link, base);

	link->tasks.launcher = launched ? pid : 0;
	return tasks_follow(&link->tasks, pid);
}

static int perf_track(struct kernel_link *base, const struct wisp_recipe *tracker)
{
	LOCKED(link, base);

	free(link->tracker);
	link->tracker = tracker ? copy_of(tracker, tracker->size) : NULL;
	link->tasks.tracking = tracker;
	memset(link->tasks.tracked_globally, 0, sizeof(link->tasks.tracked_globally));
	if (tracker)
		samples_judge_threads(link);
	return 0;
}

static struct tap *tap_with_id(struct perf_link *link, u16 id)
{
	struct tap *tap = link->taps;

	while (tap && !(tap->binding.recipe && tap->binding.recipe->id == id))
		tap = tap->next;
	return tap;
}

static bool asks_about_thread(const struct wisp_recipe *recipe)
{
	for (u32 i = 0; i < recipe->step_count; i++)
		if (recipe->steps[i].kind == WISP_STEP_THREAD)
			return true;
	return false;
}

/* Where this fails, /proc may still tell. */
static void attach_ids(struct perf_link *link, const struct wisp_place *place)
{
	if (!link->pidns_bpf_tried) {
		link->pidns_bpf_tried = true;
		link->pidns_bpf = pidns_bpf_load(link->cpu_count);
		for (u32 cpu = 0; link->pidns_bpf && cpu < link->cpu_count; cpu++)
			if (link->cpus[cpu].ring.control)
				pidns_bpf_output_to(link->pidns_bpf, cpu, link->cpus[cpu].ring.fd);
	}
	if (link->pidns_bpf)
		pidns_bpf_attach(link->pidns_bpf, place);
}

static int perf_bind(struct kernel_link *base, const struct wisp_place *place,
		     const struct wisp_recipe *recipe)
{
	struct binding *binding;
	struct wisp_fetch_needs needs;
	struct lock_field lock = locks_describe(perf_of(base)->tracefs, place->name);
	LOCKED(link, base);

	if (wisp_recipe_verify(recipe, recipe->size, &needs))
		return fail(-E2BIG, "'%s' has more fields than a record can hold", place->name);
	if (asks_about_thread(recipe))
		attach_ids(link, place);
	if (is_syscall(place->kind)) {
		binding = &link->calls[place->kind][place->number];
	} else {
		bool inherited =
			link->tasks.following && !recipe->ownerless && !recipe->subjects[0];
		struct tap *tap = tap_with_id(link, recipe->id);
		int error = tap ? 0 : tap_open(link, place, inherited, NULL, &tap);

		if (error)
			return error;
		tap->lock = lock;
		binding = &tap->binding;
	}
	free(binding->recipe);
	*binding = (struct binding){ copy_of(recipe, recipe->size), needs };
	if (is_syscall(place->kind))
		tell_syscall_bpf(link, place->number);
	return 0;
}

static void perf_unbind(struct kernel_link *base, u16 id)
{
	struct tap *tap;
	LOCKED(link, base);

	samples_drain(link, link->running);
	tap = tap_with_id(link, id);
	if (tap && tap->place.kind == WISP_SITE_KRETPROBE && link->running)
		taps_check_returns(link);
	if (tap)
		tap_close(link, tap);
	else
		unbind_calls(link, id);
}

static bool is_bound(const struct perf_link *link, u32 kind, u32 slot)
{
	return link->calls[kind][slot].recipe ||
	       (kind == WISP_SITE_SYSCALL_EXIT && link->calls[WISP_SITE_SYSCALL_LATE][slot].recipe);
}

static bool is_wanted(const struct perf_link *link, u32 kind, u32 number)
{
	const u16 *lookalikes;

	for (u32 i = renumbered_lookalikes(number, &lookalikes); i--;)
		if (is_bound(link, WISP_SITE_SYSCALL_EXIT, lookalikes[i]))
			return true;
	return is_bound(link, kind, number) || is_bound(link, kind, WISP_SYSCALLS + number) ||
	       syscall_bpf_needs_entry(link->syscall_bpf, number);
}

/* Chooses a new tap's calls: those wanted and not @taken, or if they are many, all not @taken. */
static u32 choose_calls(const struct perf_link *link, u32 kind, const bool *taken, bool *passes)
{
	u32 count = 0, taken_count = 0;

	for (u32 number = 0; number < WISP_SYSCALLS; number++) {
		passes[number] = !taken[number] && is_wanted(link, kind, number);
		count += passes[number];
		taken_count += taken[number];
	}
	if (count <= max(taken_count, FILTERED_CALLS_MAX))
		return count;
	for (u32 number = 0; number < WISP_SYSCALLS; number++)
		passes[number] = !taken[number];
	return WISP_SYSCALLS - taken_count;
}

/* The kernel's filter names the calls that pass, or the others if they are fewer. NULL is all. */
static char *filter_of(const bool *passes, u32 count)
{
	bool named = count <= WISP_SYSCALLS / 2;
	const char *joint = named ? " || " : " && ";
	struct text filter = {};

	for (u32 number = 0; number < WISP_SYSCALLS; number++) {
		if (passes[number] != named)
			continue;
		text_printf(&filter, "%s", filter.length ? joint : "");
		if (number < SYSCALL_UNKNOWN)
			text_printf(&filter, "id %s %u", named ? "==" : "!=", number);
		else
			text_printf(&filter, named ? "id < 0 || id >= %u" : "id >= 0 && id < %u",
				    number);
	}
	return filter.bytes;
}

static int attach_syscall_bpf(struct perf_link *link, const struct wisp_place *place)
{
	if (!link->syscall_bpf ||
	    (!syscall_bpf_is_needed(link->syscall_bpf) && width_shows_in_registers()))
		return 0;
	return syscall_bpf_attach(link->syscall_bpf, place->number,
				  place->kind == WISP_SITE_SYSCALL_EXIT);
}

static int open_calls(struct perf_link *link, u32 kind, const bool *passes, u32 count)
{
	struct wisp_place place = { .kind = kind, .name = "system calls" };
	struct tap *tap;
	autoformat struct tracefs_format format = {};
	int error = format_read(link->tracefs,
				kind == WISP_SITE_SYSCALL_EXIT ? "raw_syscalls:sys_exit" :
								 "raw_syscalls:sys_enter",
				&format);

	if (error)
		return error;
	place.number = format.event->id;
	/* The program goes first, since it lets the tap ask for less. */
	error = attach_syscall_bpf(link, &place) ?:
			tap_open(link, &place, link->tasks.following, filter_of(passes, count),
				 &tap);
	if (!error)
		memcpy(tap->passes, passes, sizeof(tap->passes));
	return error;
}

/* Replacing a running tap would drop hits, so it stays while any of its calls is wanted. */
static bool stays(const struct perf_link *link, const struct tap *tap, const bool *ideal)
{
	if (!link->running)
		return !memcmp(tap->passes, ideal, sizeof(tap->passes));
	for (u32 number = 0; number < WISP_SYSCALLS; number++)
		if (tap->passes[number] && is_wanted(link, tap->place.kind, number))
			return true;
	return false;
}

/* A perf event's filter cannot change, so more calls take another tap. */
static int settle_calls(struct perf_link *link, u32 kind)
{
	bool taken[WISP_SYSCALLS] = {}, passes[WISP_SYSCALLS];
	int error = 0;
	u32 count;

	choose_calls(link, kind, taken, passes);
	for (struct tap *tap = link->taps, *next; tap; tap = next) {
		next = tap->next;
		if (tap->place.kind != kind)
			continue;
		if (!stays(link, tap, passes)) {
			samples_drain(link, link->running);
			tap_close(link, tap);
			continue;
		}
		for (u32 number = 0; number < WISP_SYSCALLS; number++)
			taken[number] |= tap->passes[number];
		error = error ?: attach_syscall_bpf(link, &tap->place);
	}
	count = choose_calls(link, kind, taken, passes);
	return error ?: count ? open_calls(link, kind, passes, count) : 0;
}

static int perf_settle(struct kernel_link *base)
{
	LOCKED(link, base);

	return settle_calls(link, WISP_SITE_SYSCALL_ENTRY) ?:
		       settle_calls(link, WISP_SITE_SYSCALL_EXIT);
}

static int perf_start(struct kernel_link *base)
{
	LOCKED(link, base);
	int error =
		link->minor_gaps ? 0 : minor_gaps_open(base->buffer->channel, &link->minor_gaps);

	if (error)
		return error;
	losses_start(link);
	taps_switch(link, true);
	return taps_add_cpus(link);
}

static void perf_stop(struct kernel_link *base)
{
	LOCKED(link, base);

	taps_check_returns(link);
	taps_switch(link, false);
	samples_drain(link, true);
	losses_mark_open_gaps(link);
	for (u32 cpu = 0; cpu < link->cpu_count; cpu++)
		link->cpus[cpu].holder.known = false;
}

static void perf_catch_up(struct kernel_link *base)
{
	LOCKED(link, base);

	samples_drain(link, false);
	if (link->running)
		losses_mark_open_gaps(link);
	if (link->stacks)
		stacks_flush(link->stacks);
}

static void perf_restate(struct kernel_link *base)
{
	LOCKED(link, base);

	if (link->stacks)
		stacks_restate(link->stacks);
}

/* A CPU that goes offline takes its events with it for good. */
static bool perf_cpu_came_online(struct kernel_link *base, u32 cpu, u64 *since)
{
	LOCKED(link, base);

	if (cpu >= link->cpu_count)
		return false;
	samples_drain(link, true);
	*since = perf_clock_convert(&link->clock, link->cpus[cpu].last_offline ?:
							  link->cpus[cpu].losses.last_record);
	link->cpus[cpu].last_offline = 0;
	taps_drop_cpu(link, cpu);
	add_cpus(link);
	return link->taps;
}

static void perf_take_code(struct kernel_link *base, u64 slots[WISP_CODE_SLOTS])
{
	LOCKED(link, base);

	memcpy(slots, link->code, sizeof(link->code));
}

const struct kernel_backend perf_backend = {
	.name = "perf_event_open",
	.open = perf_link_open,
	.close = perf_close,
	.check = perf_check,
	.can_peek = perf_can_peek,
	.follow = perf_follow,
	.track = perf_track,
	.bind = perf_bind,
	.unbind = perf_unbind,
	.settle = perf_settle,
	.start = perf_start,
	.stop = perf_stop,
	.catch_up = perf_catch_up,
	.restate = perf_restate,
	.cpu_came_online = perf_cpu_came_online,
	.take_code = perf_take_code,
};
