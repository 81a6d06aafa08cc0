// SPDX-License-Identifier: MIT
/*
 * A running channel's one thread. BPF can wake only a reader of a ring buffer, so this passes each
 * wake-up on to the drainer of that CPU. Between those, it keeps the programs' clock true.
 *
 * BPF cannot read the cycle counter, so it turns CLOCK_MONOTONIC into cycles along a line. NTP
 * bends that clock, and the line is drawn again whenever the two have parted.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <math.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/guard.h"
#include "common/base/units.h"
#include "consumerd/drain/doorbell.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/placement.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/bpf/backend.h"
#include "consumerd/source/kernel/minor_gaps.h"

#define PERIOD_MIN_NS (10 * MILLISECOND)
#define PERIOD_MAX_NS (250 * MILLISECOND)
#define BASELINE_MIN_NS (2 * MILLISECOND)
#define PARTED_NS 20 /* less is the error of a comparison */
#define BENT_NS 200

/* Returns by how many nanoseconds the line was off. */
static u64 check_clock(struct bpf_channel *channel)
{
	struct clock_instant before = channel->compared,
			     now = ctf_clock_compare(true, CLOCK_MONOTONIC);
	struct events_shared *shared = channel->shared;
	const struct clock_line *old = &shared->lines[shared->line % EVENTS_CLOCK_LINES];
	u64 frequency = channel->session->clock.frequency;
	u64 off = llabs((s64)(clock_line_at(old, now.other_ns) - now.ticks)) / (frequency / 1e9);
	double ticks = now.ticks - before.ticks, ns = now.other_ns - before.other_ns;
	struct clock_line line = {};

	channel->compared = now;
	if (off < PARTED_NS)
		return off;
	/* NTP slews by a tenth at most. Anything more is a suspend. */
	if (ns < BASELINE_MIN_NS || fabs(ticks / ns * SECOND / frequency - 1) > 0.1)
		ticks = frequency, ns = SECOND;
	line.slope = ticks / ns * (1 << WISP_TICK_SHIFT);
	line.offset = now.ticks - clock_line_at(&line, now.other_ns);
	shared->lines[(shared->line + 1) % EVENTS_CLOCK_LINES] = line;
	smp_store_release(&shared->line, shared->line + 1);
	return off;
}

/* The kernel skips a program that is already running on the CPU, interrupted or preempted. */
static u64 take_misses(struct loaded_program *loaded)
{
	struct bpf_prog_info info = {};
	u64 before = loaded->misses;

	if (loaded->program && !bpf_obj_get_info_by_fd(bpf_program__fd(loaded->program), &info,
						       &(u32){ sizeof(info) }))
		loaded->misses = info.recursion_misses;
	return loaded->misses - before;
}

static bool take_missed(struct missed_hits *missed, struct hole *hole)
{
	u64 count = smp_load_acquire(&missed->count);

	*hole = (struct hole){ READ_ONCE(missed->first_time), READ_ONCE(missed->last_time),
			       count - missed->reported };
	if (hole->lost)
		WRITE_ONCE(missed->reported, count);
	return hole->lost;
}

static void report_dropped(struct bpf_channel *channel, u32 cpu, struct hole hole)
{
	bool is_gap = channel->drops_are_uncertain;

	if (is_gap)
		drain_note_gap_between(channel->link.buffer, cpu, hole.begin, hole.end);
	else
		buffer_lose_between(channel->link.buffer, cpu, hole.lost, hole.begin, hole.end);
	session_note(channel->session,
		     "the kernel dropped hits that interrupted a BPF program, as it does not with "
		     "wisp.ko; the trace %s",
		     is_gap ? "marks the gaps" : "counts them as lost");
}

/* From Linux 7.0, the programs that follow tasks can be preempted, and so skipped. */
static void check_followers(struct bpf_channel *channel)
{
	if (!(take_misses(&channel->programs[PROGRAM_NEW_TASK]) +
	      take_misses(&channel->programs[PROGRAM_CGROUP_MOVE])))
		return;
	backend_follow_threads(channel);
	if (!channel->misses_asked_at)
		return;
	drain_note_gap_between(channel->link.buffer, BUFFER_EVERY_CPU, channel->misses_asked_at,
			       session_now(channel->session));
	session_note(channel->session,
		     "the kernel hid a new task, which is followed late or, if its parent has "
		     "ended, not at all; the trace marks the gap");
}

static void count_missed_on(struct bpf_channel *channel, u32 cpu)
{
	struct events_slot *first = maps_slot(channel, cpu, 0);
	struct hole hole;

	if (take_missed(&first->missed, &hole))
		buffer_lose_between(channel->link.buffer, cpu, hole.lost, hole.begin, hole.end);
	if (take_missed(&first->dropped, &hole))
		report_dropped(channel, cpu, hole);
	if (take_missed(&first->withheld, &hole))
		minor_gaps_add_switch(smp_load_acquire(&channel->minor_gaps), cpu, hole.begin,
				      hole.end);
}

void bell_count_missed(struct bpf_channel *channel)
{
	GUARD(&channel->lock);
	u64 before = session_now(channel->session), strays = READ_ONCE(channel->shared->strays);
	u64 undated = strays - channel->strays + take_misses(&channel->programs[PROGRAM_KPROBE]);

	for (u32 program = 0; program < PROGRAM_NEW_TASK; program++)
		undated += take_misses(&channel->programs[program]);
	for (u32 cpu = 0; cpu < channel->cpus; cpu++)
		count_missed_on(channel, cpu);
	if (channel->misses_asked_at)
		buffer_lose_between(channel->link.buffer, BUFFER_EVERY_CPU, undated,
				    channel->misses_asked_at, session_now(channel->session));
	check_followers(channel);
	channel->strays = strays;
	channel->misses_asked_at = before;
}

static void pass_on(struct bpf_channel *channel)
{
	struct cursor record;

	bpf_ring_refresh(&channel->bell);
	for (; (record = bpf_ring_peek(&channel->bell)).left; bpf_ring_take(&channel->bell)) {
		u32 cpu = cursor_get(&record, u32);
		GUARD(&channel->lock);

		if (channel->doorbells)
			doorbell_ring(&channel->doorbells[topology()->group_of[cpu]]);
		count_missed_on(channel, cpu);
	}
	bpf_ring_refresh(&channel->bell);
}

static void *run(void *opaque)
{
	struct bpf_channel *channel = opaque;
	struct pollfd fds[] = { { channel->bell_stop, POLLIN },
				{ channel->maps[MAP_BELL].fd, POLLIN } };
	u64 period = PERIOD_MIN_NS, now = now_ns(CLOCK_MONOTONIC), due = now + period;

	placement_hurry_this_thread();
	while (!fds[0].revents) {
		struct timespec timeout = timespec_of(due - now);

		ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
		pass_on(channel);
		now = now_ns(CLOCK_MONOTONIC);
		if (now < due)
			continue;
		period = channel->settings.cycles && check_clock(channel) > BENT_NS ?
				 PERIOD_MIN_NS :
				 min(2 * period, PERIOD_MAX_NS);
		due = now + period;
		bell_count_missed(channel);
	}
	return NULL;
}

int bell_start(struct bpf_channel *channel)
{
	int error;

	if (channel->settings.cycles)
		check_clock(channel);
	channel->misses_asked_at = 0;
	bell_count_missed(channel);
	channel->bell_stop = eventfd(0, EFD_CLOEXEC);
	if (channel->bell_stop < 0)
		return fail_errno("cannot start a thread");
	error = placement_start_thread(&channel->bell_thread, "bell", 0, run, channel);
	if (error)
		cleanup_close(&channel->bell_stop);
	return error;
}

void bell_stop(struct bpf_channel *channel)
{
	if (channel->bell_stop < 0)
		return;
	eventfd_write(channel->bell_stop, 1);
	placement_join_thread(channel->bell_thread);
	cleanup_close(&channel->bell_stop);
}
