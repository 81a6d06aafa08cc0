// SPDX-License-Identifier: MIT OR GPL-2.0
/* kprobes and kretprobes, whose raw record has a function's arguments or its result. */
#include <linux/kprobes.h>

#include "kmod/scratch.h"
#include "kmod/site.h"

/* Calls that may be in progress at once. A function that sleeps has one for each sleeper. */
#define RETURNS_MAX clamp(64 * (int)num_possible_cpus(), 512, 4096)

struct kprobe_site {
	struct wisp_site site;
	struct kretprobe probe; /* a plain kprobe uses `kp` alone */
};

static struct kretprobe *probe_of(struct wisp_site *site)
{
	return &container_of(site, struct kprobe_site, site)->probe;
}

static __always_inline void emit(struct kretprobe *probe, struct pt_regs *regs, bool on_return)
{
	const struct wisp_site *site = &container_of(probe, struct kprobe_site, probe)->site;
	struct wisp_raw_kprobe *raw;
	struct wisp_scratch *scratch;

	preempt_disable_notrace();
	scratch = wisp_scratch_enter();
	if (likely(scratch)) {
		raw = (void *)scratch->raw;
		raw->ip = (unsigned long)probe->kp.addr;
		if (on_return) {
			raw->caller = instruction_pointer(regs);
			raw->result = regs_return_value(regs);
		} else {
			for (int i = 0; i < WISP_KPROBE_ARGUMENTS; i++)
				raw->arguments[i] = regs_get_kernel_argument(regs, i);
		}
		wisp_emit(site, scratch, raw, sizeof(*raw));
	} else {
		wisp_miss(site);
	}
	preempt_enable_notrace();
}

static int on_hit(struct kprobe *probe, struct pt_regs *regs)
{
	emit(container_of(probe, struct kretprobe, kp), regs, false);
	return 0;
}

static int on_return(struct kretprobe_instance *call, struct pt_regs *regs)
{
	struct kretprobe *probe = get_kretprobe(call);

	if (probe) /* not unregistered since the call */
		emit(probe, regs, true);
	return 0;
}

static struct kretprobe *set_location(struct wisp_site *site)
{
	struct kretprobe *probe = probe_of(site);

	site->raw_size = sizeof(struct wisp_raw_kprobe);
	probe->kp.flags = KPROBE_FLAG_DISABLED;
	if (site->place.name[0]) {
		probe->kp.symbol_name = site->place.name;
		probe->kp.offset = min_t(u64, site->place.number, INT_MAX);
	} else {
		probe->kp.addr = (void *)(unsigned long)site->place.number;
	}
	return probe;
}

static int kprobe_open(struct wisp_site *site)
{
	set_location(site)->kp.pre_handler = on_hit;
	return register_kprobe(&probe_of(site)->kp);
}

static int kretprobe_open(struct wisp_site *site)
{
	struct kretprobe *probe = set_location(site);

	probe->handler = on_return;
	probe->maxactive = RETURNS_MAX;
	return register_kretprobe(probe);
}

static void kprobe_close(struct wisp_site *site)
{
	unregister_kprobe(&probe_of(site)->kp);
}

static void kretprobe_close(struct wisp_site *site)
{
	unregister_kretprobe(probe_of(site));
}

static int turn_on(struct wisp_site *site)
{
	return enable_kprobe(&probe_of(site)->kp);
}

static void turn_off(struct wisp_site *site)
{
	disable_kprobe(&probe_of(site)->kp);
}

static bool is_gone(struct wisp_site *site)
{
	return kprobe_gone(&probe_of(site)->kp);
}

static u64 count_missed(struct wisp_site *site)
{
	return READ_ONCE(probe_of(site)->kp.nmissed) + READ_ONCE(probe_of(site)->nmissed);
}

const struct wisp_site_type wisp_kprobe_type = {
	.size = sizeof(struct kprobe_site),
	.open = kprobe_open,
	.turn_on = turn_on,
	.turn_off = turn_off,
	.close = kprobe_close,
	.is_gone = is_gone,
	.count_missed = count_missed,
};

const struct wisp_site_type wisp_kretprobe_type = {
	.size = sizeof(struct kprobe_site),
	.open = kretprobe_open,
	.turn_on = turn_on,
	.turn_off = turn_off,
	.close = kretprobe_close,
	.is_gone = is_gone,
	.count_missed = count_missed,
};
