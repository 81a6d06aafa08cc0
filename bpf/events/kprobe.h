/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* kprobes and kretprobes, whose raw record has a function's arguments or its result. */
#ifndef WISP_BPF_EVENTS_KPROBE_H
#define WISP_BPF_EVENTS_KPROBE_H

#include "bpf/events/syscall.h"
#include "bpf/events/tracepoint.h"

/* Returns whether interrupts were on. */
static __always_inline bool take_registers(volatile struct wisp_raw_kprobe *raw,
					   const struct pt_regs *regs)
{
#ifdef __x86_64__
	SET_ARGUMENTS(raw->arguments, u64, regs->di, regs->si, regs->dx, regs->cx, regs->r8,
		      regs->r9);
	bpf_probe_read_kernel((void *)&raw->arguments[6], 2 * sizeof(u64),
			      (void *)regs->sp + sizeof(u64));
	raw->caller = regs->ip;
	raw->result = regs->ax;
	return regs->flags >> 9 & 1;
#else
	SET_ARGUMENTS(raw->arguments, u64, regs->regs[0], regs->regs[1], regs->regs[2],
		      regs->regs[3], regs->regs[4], regs->regs[5]);
	raw->arguments[6] = regs->regs[6];
	raw->arguments[7] = regs->regs[7];
	raw->caller = regs->regs[30];
	raw->result = regs->regs[0];
	return !(regs->pstate >> 7 & 1);
#endif
}

static __always_inline int probe(struct pt_regs *regs, u32 abilities)
{
	struct task_struct *current = bpf_get_current_task_btf();
	const struct events_shared *shared = shared_state();
	u64 cookie = bpf_get_attach_cookie(regs), *runs;
	const struct image_binding *binding;
	struct wisp_raw_kprobe *raw;
	struct events_slot *slot;
	u32 binding_at;

	if (!settings.counts_misses && (runs = array_item(kprobe_runs, 0)))
		++*runs;
	if (!shared || !follows_task(shared, current, false) || !(slot = claim()))
		return KEEP_SAMPLE;
	binding_at = binding_for(shared, cookie);
	binding = image_at(shared, binding_at);
	raw = (void *)slot->hit.raw;
	raw->ip = binding->address;
	describe_task(&slot->hit, current, WISP_SITE_KPROBE, take_registers(raw, regs));
	emit(regs, shared, slot, current, binding_at, abilities);
	release(slot);
	return KEEP_SAMPLE;
}

SEC("kprobe")
int probe_full(struct pt_regs *regs)
{
	return probe(regs, FULL);
}

SEC("kprobe")
int probe_counting(struct pt_regs *regs)
{
	return probe(regs, FULL | COUNTS);
}

struct hit_count {
	struct kprobe_answer *answer;
	s64 distance; /* from a CPU's count of runs to its count of hits */
};

static long add_hits(u32 cpu, struct hit_count *count)
{
	const u64 *runs = bpf_map_lookup_percpu_elem(&kprobe_runs, &(u32){ 0 }, cpu);

	if (runs) {
		count->answer->runs += *runs;
		count->answer->hits += kernel_word(as_number(runs) + count->distance);
	}
	return 0;
}

/* The daemon runs it, with the descriptor of a kprobe's perf event. */
SEC("raw_tracepoint")
int ask_kprobe(struct bpf_raw_tracepoint_args *question)
{
	struct task_struct *current = (void *)bpf_get_current_task();
	struct file **files = BPF_CORE_READ(current, files, fdt, fd);
	struct file *file = (void *)kernel_word(files + question->args[0]);
	struct perf_event *event = BPF_CORE_READ(file, private_data);
	struct trace_probe_event *probes =
		kernel_container_of(BPF_CORE_READ(event, tp_event), struct trace_probe_event, call);
	struct trace_kprobe *probe = kernel_container_of(BPF_CORE_READ(probes, probes.next),
							 struct trace_kprobe, tp.list);
	struct hit_count count = { array_item(answer, 0) };

	if (!count.answer)
		return 0;
	*count.answer = (struct kprobe_answer){
		(u64)BPF_CORE_READ(probe, rp.kp.addr),
		BPF_CORE_READ(probe, rp.kp.nmissed) + BPF_CORE_READ(probe, rp.nmissed),
	};
	if (settings.counts_misses)
		return 0;
	/* Two per-CPU variables are as far apart on every CPU. */
	count.distance = (u64)BPF_CORE_READ(probe, nhit) -
			 (u64)BPF_CORE_READ((struct bpf_array *)as_number(&kprobe_runs), pptrs[0]);
	bpf_loop(settings.shape.cpus, add_hits, &count, 0);
	return 0;
}

#endif
