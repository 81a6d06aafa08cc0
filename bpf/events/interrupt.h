/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Interrupts and timers, from their tracepoints' arguments, as in sched.h. They come in the middle
 * of other programs, where the kernel would drop them if they went by way of tracepoint.h.
 */
#ifndef WISP_BPF_EVENTS_INTERRUPT_H
#define WISP_BPF_EVENTS_INTERRUPT_H

#include "bpf/events/emit.h"

#define HANDLER_NAME_MAX 1024

/* The name stays where it is, so the "record" that locates it starts there. */
static __always_inline void describe_handler_entry(struct event_hit *hit, const u64 *arguments)
{
	struct trace_event_raw_irq_handler_entry *raw = (void *)hit->raw;
	const struct irqaction *action = (void *)arguments[1];

	raw->irq = arguments[0];
	raw->__data_loc_name = HANDLER_NAME_MAX << 16;
	hit->record = (u64)action->name;
}

static __always_inline void describe_handler_exit(struct event_hit *hit, const u64 *arguments)
{
	struct trace_event_raw_irq_handler_exit *raw = (void *)hit->raw;

	raw->irq = arguments[0];
	raw->ret = arguments[2];
}

static __always_inline void describe_softirq(struct event_hit *hit, const u64 *arguments)
{
	struct trace_event_raw_softirq *raw = (void *)hit->raw;

	raw->vec = arguments[0];
}

/* Linux 6.1 lets no program load an argument that points to a ktime_t. */
static __always_inline void describe_timer_entry(struct event_hit *hit, const u64 *arguments)
{
	struct trace_event_raw_hrtimer_expire_entry *raw = (void *)hit->raw;
	struct hrtimer *timer = (void *)arguments[0];
	u64 time = kernel_word(&arguments[1]);

	raw->hrtimer = timer;
	raw->now = settings.timers_point_to_time ? kernel_word((void *)time) : time;
	raw->function = timer->function;
}

static __always_inline void describe_timer_exit(struct event_hit *hit, const u64 *arguments)
{
	struct trace_event_raw_hrtimer_class *raw = (void *)hit->raw;

	raw->hrtimer = (void *)arguments[0];
}

#define INTERRUPT_PROGRAM(name, site, describe, plain)                                       \
	static __always_inline int name(u64 *arguments, u32 abilities)                       \
	{                                                                                    \
		struct task_struct *current = bpf_get_current_task_btf();                    \
		const struct events_shared *shared = shared_state();                         \
		struct events_slot *slot;                                                    \
                                                                                             \
		if (!shared || !follows_machine(shared, current) || !(slot = claim()))       \
			return 0;                                                            \
		describe(&slot->hit, arguments);                                             \
		describe_task(&slot->hit, current, WISP_SITE_TRACEPOINT, WISP_FACT_UNKNOWN); \
		slot->hit.is_direct = true;                                                  \
		emit(arguments, shared, slot, current, directory(shared)->direct_at[site],   \
		     abilities);                                                             \
		release(slot);                                                               \
		return 0;                                                                    \
	}                                                                                    \
	PROGRAM("tp_btf/" #name, name, plain)

INTERRUPT_PROGRAM(irq_handler_entry, DIRECT_HANDLER_ENTRY, describe_handler_entry, READS_RECORD)
INTERRUPT_PROGRAM(irq_handler_exit, DIRECT_HANDLER_EXIT, describe_handler_exit, 0)
INTERRUPT_PROGRAM(softirq_raise, DIRECT_SOFTIRQ_RAISE, describe_softirq, 0)
INTERRUPT_PROGRAM(softirq_entry, DIRECT_SOFTIRQ_ENTRY, describe_softirq, 0)
INTERRUPT_PROGRAM(softirq_exit, DIRECT_SOFTIRQ_EXIT, describe_softirq, 0)
INTERRUPT_PROGRAM(hrtimer_expire_entry, DIRECT_TIMER_ENTRY, describe_timer_entry, READS_RECORD)
INTERRUPT_PROGRAM(hrtimer_expire_exit, DIRECT_TIMER_EXIT, describe_timer_exit, 0)

#endif
