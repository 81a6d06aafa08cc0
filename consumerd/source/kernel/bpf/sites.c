// SPDX-License-Identifier: MIT
/* Attaches a channel's programs to the places where it has recipes. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sched.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/guard.h"
#include "common/tracefs/perf.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/bpf/backend.h"
#include "consumerd/source/kernel/kprobe.h"
#include "consumerd/source/kernel/minor_gaps.h"

#define BIT(program) (1U << (program))

static enum events_program program_for(const struct wisp_place *place)
{
	if (place->kind >= WISP_SITE_KPROBE)
		return PROGRAM_KPROBE;
	if (place->kind != WISP_SITE_TRACEPOINT)
		return place->kind == WISP_SITE_SYSCALL_ENTRY ? PROGRAM_CALL_ENTRY :
								PROGRAM_CALL_EXIT;
	for (u32 site = 0; site < DIRECT_SITES; site++)
		if (string_is(place->name, direct_records[site].tracepoint) &&
		    bpf_kernel_facts()->is_direct[site])
			return PROGRAM_DIRECT + site;
	return PROGRAM_TRACEPOINT;
}

static bool goes_through_perf(const struct bound_site *site)
{
	return site->program >= PROGRAM_TRACEPOINT;
}

/* The event is never enabled. The kernel runs its program on all CPUs anyway. */
int site_open(struct bound_site *site)
{
	struct perf_event_attr attributes = { PERF_TYPE_TRACEPOINT, .config = site->place.number,
					      .disabled = 1 };
	int error = 0;

	site->program = program_for(&site->place);
	if (!goes_through_perf(site) || site->event >= 0)
		return 0;
	if (site->program == PROGRAM_KPROBE)
		error = kprobe_aim(&site->place, site->place.kind == WISP_SITE_KRETPROBE,
				   &attributes);
	site->event = error ?: perf_open(&attributes, -1, sched_getcpu(), site->place.name);
	return min(site->event, 0);
}

static struct kprobe_answer ask(const struct bpf_channel *channel, const struct bound_site *site)
{
	program_run(channel, PROGRAM_ASK_KPROBE, site->event, 0);
	return *(struct kprobe_answer *)channel->maps[MAP_ANSWER].memory;
}

/*
 * Counts what the kprobes have missed since the last call, and gives their hits less the runs of
 * their program. Those that go by meanwhile make that too small, or with @at_most too large.
 */
static s64 ask_kprobes(struct bpf_channel *channel, bool at_most, u64 *missed)
{
	u64 hits = 0, runs = 0;
	const struct bound_site *any = NULL;

	map_for_each(struct bound_site, site, &channel->sites) {
		struct kprobe_answer answer;

		if (site->program != PROGRAM_KPROBE || site->link < 0)
			continue;
		if (!any)
			runs = ask(channel, site).runs;
		any = site;
		answer = ask(channel, site);
		*missed += answer.missed - site->kprobe.missed;
		site->kprobe = answer;
		hits += answer.hits;
	}
	return hits - (any && !at_most ? ask(channel, any).runs : runs);
}

/* The kernel does not say when or where a kprobe missed a hit. */
static void count_missed(struct bpf_channel *channel, bool afresh)
{
	u64 before = session_now(channel->session), missed = 0;
	s64 unrun = ask_kprobes(channel, afresh, &missed);

	missed += afresh ? 0 : max(unrun - channel->kprobes_unrun, 0);
	channel->kprobes_unrun = afresh ? unrun : max(channel->kprobes_unrun, unrun);
	if (channel->running && (!afresh || channel->shared->gate & GATE_OPEN))
		buffer_lose_between(channel->link.buffer, BUFFER_EVERY_CPU, missed,
				    channel->kprobes_asked_at, session_now(channel->session));
	channel->kprobes_asked_at = before;
}

void sites_count_missed(struct bpf_channel *channel)
{
	count_missed(channel, false);
}

/* After kprobes have come or gone. One that is still being closed would add to the runs. */
static void count_missed_afresh(struct bpf_channel *channel, u32 programs)
{
	if (programs & BIT(PROGRAM_KPROBE) && channel->attachments > 1 &&
	    !channel->settings.counts_misses)
		perf_finish_closing();
	count_missed(channel, true);
}

/* Whether a witness may count a hit that a filter, the tracker or the target would have refused. */
static void review_witnesses(struct bpf_channel *channel)
{
	bool follows = !target_is_host(&channel->session->target_spec);
	GUARD(&channel->lock);

	channel->drops_are_uncertain = false;
	map_for_each(struct bound_site, site, &channel->sites)
		channel->drops_are_uncertain |=
			site->program == PROGRAM_TRACEPOINT &&
			(wisp_recipe_filter(site->recipe) ||
			 (site->recipe->subjects[0] && (follows || channel->tracker)));
}

/* A program does not run inside itself, so a shared witness would miss a second nested hit. */
static int attach_witness(const struct bpf_channel *channel, struct bound_site *site)
{
	bool of_task = !site->recipe->ownerless && !site->recipe->subjects[0];
	const struct bpf_program *model =
		channel->programs[of_task ? PROGRAM_WITNESS_OF_TASK : PROGRAM_WITNESS_OF_ANY]
			.program;
	autoclose int copy = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, bpf_program__name(model),
					   "Dual MIT/GPL", bpf_program__insns(model),
					   bpf_program__insn_cnt(model), NULL);

	site->witness =
		copy < 0 ? copy : bpf_raw_tracepoint_open(strchr(site->place.name, ':') + 1, copy);
	return min(site->witness, 0);
}

static int attach(struct bpf_channel *channel, struct bound_site *site)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = site->cookie);
	int program = bpf_program__fd(channel->programs[site->program].program), error;

	site->link = bpf_link_create(program, site->event, BPF_PERF_EVENT, &options);
	/* Earlier attachments may be on their way out: of this program, or 64 of any. */
	if (site->link == -EEXIST || site->link == -E2BIG) {
		perf_finish_closing();
		site->link = bpf_link_create(program, site->event, BPF_PERF_EVENT, &options);
	}
	error = min(site->link, 0);
	if (!error && site->program == PROGRAM_TRACEPOINT)
		error = attach_witness(channel, site);
	if (!error)
		return 0;
	site_detach(site);
	if (error == -EINVAL || error == -ENOENT)
		return fail(-EOPNOTSUPP,
			    "'%s' takes no BPF program; set WISP_KERNEL=perf for the daemon",
			    site->place.name);
	return fail(error, "cannot attach to '%s': %s", site->place.name, strerror(-error));
}

void site_detach(struct bound_site *site)
{
	cleanup_close(&site->witness);
	if (site->link >= 0)
		perf_close_later(steal_fd(site->link));
	if (site->event >= 0)
		perf_close_later(steal_fd(site->event));
	site->witness = site->link = site->event = -1;
}

static u32 programs_wanted(const struct bpf_channel *channel)
{
	u32 wanted = 0;

	map_for_each(struct bound_site, site, &channel->sites)
		wanted |= BIT(site->program);
	return wanted & BIT(PROGRAM_CALL_EXIT) ? wanted | BIT(PROGRAM_CALL_ENTRY) : wanted;
}

static u32 with_companions(const struct bpf_channel *channel, u32 wanted)
{
	if (!target_is_host(&channel->session->target_spec))
		wanted |= BIT(PROGRAM_NEW_TASK) | BIT(PROGRAM_FOLLOW);
	if (channel->settings.follows_cgroup)
		wanted |= BIT(PROGRAM_CGROUP_MOVE);
	if (wanted & BIT(PROGRAM_TRACEPOINT))
		wanted |= BIT(PROGRAM_WITNESS_OF_TASK) | BIT(PROGRAM_WITNESS_OF_ANY);
	return wanted & BIT(PROGRAM_KPROBE) ? wanted | BIT(PROGRAM_ASK_KPROBE) : wanted;
}

/* A tracepoint takes a program only once, so the rules that count it share one attachment. */
static struct bound_site *find_sibling(struct bpf_channel *channel, const struct bound_site *site,
				       bool attached)
{
	if (!channel->settings.counts || site->program != PROGRAM_TRACEPOINT)
		return NULL;
	map_for_each(struct bound_site, other, &channel->sites)
		if (other != site && other->program == PROGRAM_TRACEPOINT &&
		    other->place.number == site->place.number && (other->link >= 0) == attached)
			return other;
	return NULL;
}

void site_hand_over(struct bpf_channel *channel, struct bound_site *site)
{
	struct bound_site *heir = site->link >= 0 ? find_sibling(channel, site, false) : NULL;

	if (!heir)
		return;
	site_detach(heir);
	heir->event = steal_fd(site->event);
	heir->link = steal_fd(site->link);
	heir->witness = steal_fd(site->witness);
}

/* Closing takes a while, so each kprobe has a cookie that no earlier one had. */
static int prepare(struct bpf_channel *channel, struct bound_site *site)
{
	int error;

	if (!goes_through_perf(site) || site->link >= 0)
		return 0;
	error = site_open(site);
	if (!error && site->program == PROGRAM_KPROBE)
		site->kprobe = ask(channel, site);
	site->cookie = site->program == PROGRAM_KPROBE ?
			       (u64)++channel->attachments << 32 | 2 * site->recipe->id :
			       2 * site->place.number + 1;
	return error;
}

static int attach_direct(struct bpf_channel *channel, enum events_program program)
{
	int error = 0;

	if (program == PROGRAM_DIRECT + DIRECT_SWITCH && channel->programs[program].link < 0) {
		for (u32 cpu = 0; cpu < channel->cpus; cpu++)
			WRITE_ONCE(maps_slot(channel, cpu, 0)->running, 0);
		if (!channel->minor_gaps)
			error = minor_gaps_open(channel->link.buffer->channel,
						&channel->minor_gaps);
	}
	return error ?: program_attach(channel, program);
}

/*
 * Programs at tracepoints of their own cannot be refused, and wait for the start. The others are
 * attached at once, so that a bad rule fails when it is given.
 */
int sites_settle(struct bpf_channel *channel)
{
	u32 wanted = programs_wanted(channel), full = 0;
	int error;

	map_for_each(struct bound_site, site, &channel->sites)
		full |= image_needs_full(channel, site) << site->program;
	error = programs_load(channel, with_companions(channel, wanted), full);
	map_for_each(struct bound_site, site, &channel->sites)
		error = error ?: prepare(channel, site);
	error = error ?: image_publish(channel);
	map_for_each(struct bound_site, site, &channel->sites)
		if (!error && goes_through_perf(site) && site->link < 0 &&
		    !find_sibling(channel, site, true))
			error = attach(channel, site);
	for (u32 program = 0; program < PROGRAM_NEW_TASK; program++) {
		if (!channel->running || !(wanted & BIT(program)))
			cleanup_close(&channel->programs[program].link);
		else if (!error)
			error = attach_direct(channel, program);
	}
	count_missed_afresh(channel, wanted);
	review_witnesses(channel);
	return error;
}

void sites_detach(struct bpf_channel *channel)
{
	map_for_each(struct bound_site, site, &channel->sites)
		site_detach(site);
	for (u32 program = 0; program < PROGRAM_NEW_TASK; program++)
		cleanup_close(&channel->programs[program].link);
}
