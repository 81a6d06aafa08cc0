// SPDX-License-Identifier: MIT
#include <asm/perf_regs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/perf/link.h"
#include "consumerd/source/kernel/perf/width.h"

#define RING_MIN (256 * KIB)
#define RING_MAX (64 * MIB)
#define STACK_COPY_SIZE (16 * KIB)
#define OPEN_TRIES 4
#define RETURNS_AWAITED_MIN 10 /* by one of perf's kretprobes at once; or two for each CPU */

/* A function's arguments in their order, then its result. */
#ifdef __x86_64__
static const u8 registers[] = { PERF_REG_X86_DI, PERF_REG_X86_SI, PERF_REG_X86_DX, PERF_REG_X86_CX,
				PERF_REG_X86_R8, PERF_REG_X86_R9, PERF_REG_X86_AX };
#else
static const u8 registers[] = { 0, 1, 2, 3, 4, 5, 0 };
#endif

static u64 register_mask(void)
{
	u64 mask = 0;

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		mask |= 1ULL << registers[i];
	return mask;
}

void tap_read_registers(struct cursor *sample, struct wisp_raw_kprobe *raw)
{
	u64 mask = register_mask(), values[ARRAY_SIZE(registers)];

	cursor_get(sample, u64); /* the ABI */
	cursor_copy(sample, values, __builtin_popcountll(mask) * sizeof(u64));
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		u64 value = values[__builtin_popcountll(mask & ((1ULL << registers[i]) - 1))];

		*(i + 1 < ARRAY_SIZE(registers) ? &raw->arguments[i] : &raw->result) = value;
	}
}

static struct perf_event_attr common_attributes(const struct perf_link *link)
{
	struct perf_event_attr attributes = {
		.sample_period = 1,
		.sample_type = SAMPLE_START | PERF_SAMPLE_RAW,
		.sample_id_all = 1,
		.read_format = link->counts_lost ? PERF_FORMAT_LOST : 0,
	};

	perf_clock_choose(&link->clock, &attributes);
	return attributes;
}

static int aim_at_function(const struct wisp_place *place, struct perf_event_attr *attributes)
{
	int type = perf_pmu_type("kprobe");
	int bit = type < 0 ? type : perf_pmu_bit("kprobe", "retprobe");

	if (bit < 0)
		return fail(-EOPNOTSUPP,
			    "'%s' cannot be probed: this kernel was built without kprobes; "
			    "'wisp list -k' shows its tracepoints",
			    place->name);
	attributes->type = type;
	attributes->config = (u64)(place->kind == WISP_SITE_KRETPROBE) << bit;
	attributes->kprobe_func = place->name[0] ? (uintptr_t)place->name : 0;
	attributes->probe_offset = place->number;
	attributes->sample_type |= PERF_SAMPLE_REGS_INTR;
	attributes->sample_regs_intr = register_mask();
	return 0;
}

static int aim(const struct perf_link *link, const struct tap *tap,
	       struct perf_event_attr *attributes)
{
	*attributes = common_attributes(link);
	attributes->type = PERF_TYPE_TRACEPOINT;
	attributes->config = tap->place.number;
	attributes->disabled = 1;
	attributes->inherit = tap->inherited;
	/* Without the period, an event that counts nanoseconds gives a sample for each of them. */
	if (tap->place.kind == WISP_SITE_TRACEPOINT)
		attributes->sample_type |= PERF_SAMPLE_PERIOD;
	if (link->counters) {
		attributes->sample_type |= PERF_SAMPLE_READ;
		attributes->read_format = PERF_FORMAT_GROUP;
	}
	if (link->kernel_stacks)
		attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attributes->exclude_callchain_user = 1;
	if (link->stacks)
		stacks_ask_copy(attributes, STACK_COPY_SIZE);
	if (tap->place.kind >= WISP_SITE_KPROBE)
		return aim_at_function(&tap->place, attributes);
	if (tap->place.kind != WISP_SITE_TRACEPOINT && !link->stacks && !tap->told_width)
		width_ask_registers(attributes);
	return 0;
}

static int open_spout(struct perf_link *link, struct tap *tap, struct perf_event_attr *attributes,
		      pid_t tid, u32 cpu)
{
	int fd = perf_open_in_group(attributes, tid, cpu,
				    link->counters ? link->cpus[cpu].ring.fd : -1, tap->place.name);
	struct spout *spout;

	if (fd == -ESRCH)
		tid_put(link->tasks.followed, tid, false);
	if (fd < 0)
		return fd == -ESRCH || fd == -ENODEV ? 0 : fd;
	/* The kernel's ids only grow, so the list stays in order. */
	spout = vector_add(&link->spouts);
	*spout = (struct spout){ .fd = fd, .cpu = cpu, .tap = tap };
	if (ioctl(fd, PERF_EVENT_IOC_ID, &spout->id) ||
	    (tap->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, tap->filter)))
		return fail_errno("cannot set up the perf event for '%s'", tap->place.name);
	return perf_ring_share(&link->cpus[cpu].ring, fd);
}

/* perf does not say when a kretprobe had no room for a call, so the calls are counted beside it. */
static int count_calls(struct perf_link *link, struct tap *tap, u32 cpu)
{
	struct perf_event_attr attributes = common_attributes(link);
	struct wisp_place entry = tap->place;
	size_t first = link->spouts.count;
	int error;

	entry.kind = WISP_SITE_KPROBE;
	attributes.sample_period = 0;
	attributes.disabled = 1;
	error = aim_at_function(&entry, &attributes) ?: open_spout(link, tap, &attributes, -1, cpu);
	if (link->spouts.count > first)
		link->spouts.items[first].counts_calls = true;
	return error;
}

static u64 hits_of(const struct perf_link *link, const struct tap *tap, bool calls)
{
	u64 total = 0, counts[2];

	vector_for_each(spout, &link->spouts)
		if (spout->tap == tap && spout->counts_calls == calls &&
		    read(spout->fd, counts, sizeof(counts)) > 0)
			total += counts[0];
	return total;
}

/* Calls are read first, so that those which go by meanwhile cannot pass for missed ones. */
void taps_check_returns(struct perf_link *link)
{
	u64 awaited_max = max(2 * link->cpu_count, (u32)RETURNS_AWAITED_MIN);

	for (const struct tap *tap = link->taps; tap; tap = tap->next) {
		u64 calls = hits_of(link, tap, true);

		if (!calls || calls <= hits_of(link, tap, false) + awaited_max)
			continue;
		drain_note_gap_between(link->link.buffer, BUFFER_EVERY_CPU, tap->opened,
				       session_now(link->link.buffer->channel->session));
		session_note(link->link.buffer->channel->session,
			     "'%s' had too many calls in progress for perf to see them all return; "
			     "the trace marks a gap, and wisp.ko would count them",
			     tap->place.name);
	}
}

/* A tracepoint that is enabled in a running group may wait until the group is next put on a CPU. */
static void restart_group(struct perf_link *link, u32 cpu)
{
	if (!link->counters || !link->running || !link->cpus[cpu].ring.control)
		return;
	ioctl(link->cpus[cpu].ring.fd, PERF_EVENT_IOC_DISABLE, 0);
	ioctl(link->cpus[cpu].ring.fd, PERF_EVENT_IOC_ENABLE, 0);
}

static int open_on_cpu(struct perf_link *link, struct tap *tap, struct perf_event_attr *attributes,
		       u32 cpu)
{
	size_t first = link->spouts.count;
	int error = tap->inherited ? 0 : open_spout(link, tap, attributes, -1, cpu);

	for (u32 tid = 0;
	     tap->inherited && !error && (tid = tasks_next_followed(&link->tasks, tid));)
		error = open_spout(link, tap, attributes, tid, cpu);
	if (!error && tap->place.kind == WISP_SITE_KRETPROBE && !link->counters)
		error = count_calls(link, tap, cpu);
	for (size_t i = first; link->running && !error && i < link->spouts.count; i++)
		ioctl(link->spouts.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	restart_group(link, cpu);
	return error;
}

/* Those of a tap, or else those of a CPU. */
static void close_spouts(struct perf_link *link, const struct tap *tap, u32 cpu)
{
	size_t kept = 0;

	vector_for_each(spout, &link->spouts) {
		if (tap ? spout->tap == tap : spout->cpu == cpu)
			perf_close_later(spout->fd);
		else
			link->spouts.items[kept++] = *spout;
	}
	link->spouts.count = kept;
}

static int open_on_cpus(struct perf_link *link, struct tap *tap)
{
	struct perf_event_attr attributes;
	int error = aim(link, tap, &attributes);

	for (u32 cpu = 0; !error && cpu < link->cpu_count; cpu++)
		if (link->cpus[cpu].ring.control)
			error = open_on_cpu(link, tap, &attributes, cpu);
	return error;
}

/* A task that is born meanwhile may have inherited all of its parent's spouts, some or none. */
static int open_inherited(struct perf_link *link, struct tap *tap)
{
	u64 begin = perf_clock_update(&link->clock);

	for (int try = 1;; try++) {
		u64 births;
		int error;

		samples_drain(link, false);
		births = link->tasks.births;
		error = open_on_cpus(link, tap);
		if (error)
			return error;
		samples_drain(link, false);
		if (births == link->tasks.births)
			return 0;
		if (try == OPEN_TRIES)
			break;
		close_spouts(link, tap, 0);
	}
	tap->partial = true;
	if (link->running)
		losses_review_threads(link, begin);
	session_note(link->link.buffer->channel->session,
		     "threads or processes kept starting while kernel events were being enabled; "
		     "the events of some may be missing");
	return 0;
}

int tap_open(struct perf_link *link, const struct wisp_place *place, bool inherited, char *filter,
	     struct tap **opened)
{
	struct tap *tap = zalloc(sizeof(*tap));
	int error;

	/*
	 * At a fork the kernel would look for a kprobe's name in the traced program,
	 * and fail it.
	 */
	inherited &= !link->counters && place->kind < WISP_SITE_KPROBE;
	*tap = (struct tap){ *place, .filter = filter, .inherited = inherited, .next = link->taps };
	/* A stack's copy has the width anyway, and restart_group() would drop notices unseen. */
	tap->told_width =
		is_syscall(place->kind) && !(link->stacks && width_shows_in_registers()) &&
		!link->counters &&
		syscall_bpf_reports_width(link->syscall_bpf, place->kind == WISP_SITE_SYSCALL_EXIT);
	tap->opened = session_now(link->link.buffer->channel->session);
	link->taps = tap;
	error = inherited ? open_inherited(link, tap) : open_on_cpus(link, tap);
	if (error)
		tap_close(link, tap);
	else
		*opened = tap;
	return error;
}

void taps_drop_cpu(struct perf_link *link, u32 cpu)
{
	struct perf_ring *ring = &link->cpus[cpu].ring;

	close_spouts(link, NULL, cpu);
	if (ring->control)
		perf_close_later(ring->fd);
	perf_ring_unmap(ring);
	link->cpus[cpu].width = SYSCALL_WIDTH_UNKNOWN;
	link->cpus[cpu].holder.known = false;
	link->cpus[cpu].losses = (struct ring_losses){ .last_record = link->clock.last.perf };
}

void tap_close(struct perf_link *link, struct tap *tap)
{
	struct tap **place = &link->taps;

	close_spouts(link, tap, 0);
	for (u32 cpu = 0; cpu < link->cpu_count; cpu++)
		link->cpus[cpu].holder.known = false;
	while (*place != tap)
		place = &(*place)->next;
	*place = tap->next;
	if (tap->partial && link->running)
		losses_review_threads(link, perf_clock_update(&link->clock));
	free(tap->binding.recipe);
	free(tap->filter);
	free(tap);
}

u64 taps_ring_size(const struct perf_link *link, const struct channel *channel)
{
	u64 size = min(max(wisp_data_size(&channel->geometry), RING_MIN), RING_MAX);

	return perf_ring_affordable(link->stacks ? RING_MAX : size);
}

/* The event that owns a CPU's ring reports forks and renames, and carries the BPF program's
 * user copies. */
static int open_ring(struct perf_link *link, u32 cpu)
{
	u64 size = link->ring_size;
	struct perf_event_attr attributes = common_attributes(link);
	autoclose int fd = -1;
	int error;

	if (link->stacks)
		stacks_ask_changes(&attributes);
	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
	attributes.task = attributes.comm = attributes.watermark = 1;
	attributes.mmap |= !!link->link.buffer->channel->session->target.pid; /* for take_exit() */
	attributes.wakeup_watermark = size / 4;
	fd = perf_open(&attributes, -1, cpu, "kernel events");
	if (fd < 0)
		return fd;
	error = perf_ring_map(&link->cpus[cpu].ring, fd, size);
	if (error)
		return error;
	ioctl(steal_fd(fd), PERF_EVENT_IOC_ID, &link->cpus[cpu].ring_id);
	if (link->pidns_bpf)
		pidns_bpf_output_to(link->pidns_bpf, cpu, link->cpus[cpu].ring.fd);
	return link->syscall_bpf ?
		       syscall_bpf_output_to(link->syscall_bpf, cpu, link->cpus[cpu].ring.fd) :
		       0;
}

static int open_counters(struct perf_link *link, u32 cpu)
{
	struct perf_event_attr like = common_attributes(link);

	for (u32 rest = link->counters; rest; rest &= rest - 1) {
		int fd = perf_counter_open(&perf_counters[__builtin_ctz(rest)], &like, cpu,
					   link->cpus[cpu].ring.fd);

		if (fd < 0)
			return fd;
		*vector_add(&link->counter_fds) = fd;
	}
	return 0;
}

static int add_cpu(struct perf_link *link, u32 cpu)
{
	u64 now = perf_clock_update(&link->clock);
	int error = open_ring(link, cpu);

	link->cpus[cpu].losses.last_record = now;
	if (error == -ENODEV)
		link->cpus[cpu].last_offline = now;
	if (error == -EINVAL && link->counts_lost && !link->taps) {
		link->counts_lost = false;
		error = open_ring(link, cpu);
	}
	error = error ?: open_counters(link, cpu);
	for (struct tap *tap = link->taps; !error && tap; tap = tap->next) {
		struct perf_event_attr attributes;

		error = aim(link, tap, &attributes) ?: open_on_cpu(link, tap, &attributes, cpu);
	}
	return error == -ENODEV ? 0 : error;
}

int taps_add_cpus(struct perf_link *link)
{
	int error = 0;

	for (u32 cpu = 0; !error && cpu < link->cpu_count; cpu++)
		if (!link->cpus[cpu].ring.control)
			error = add_cpu(link, cpu);
	return error;
}

void taps_switch(struct perf_link *link, bool on)
{
	link->running = on;
	/* Off in reverse, so that a function's calls are counted only while its returns are. */
	for (size_t i = 0, count = link->spouts.count; i < count; i++)
		ioctl(link->spouts.items[on ? i : count - 1 - i].fd,
		      on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	for (u32 cpu = 0; cpu < link->cpu_count; cpu++)
		restart_group(link, cpu);
}

const struct spout *spout_find(const struct perf_link *link, u64 id)
{
	const struct spout *first = link->spouts.items;
	size_t count = link->spouts.count;

	while (count > 1) {
		size_t half = count / 2;

		first += first[half].id <= id ? half : 0;
		count -= half;
	}
	return count && first->id == id ? first : NULL;
}

u64 spouts_take_lost(struct perf_link *link, u32 cpu)
{
	u64 total = 0;

	vector_for_each(spout, &link->spouts)
		if (spout->cpu == cpu)
			total += perf_take_lost(spout->fd, &spout->lost);
	return total;
}
