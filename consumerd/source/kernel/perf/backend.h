/* SPDX-License-Identifier: MIT */
/*
 * The kernel source's backend that uses perf_event_open(), for hosts that allow neither the module
 * nor BPF. A channel's events are one evlist. The perf reader hands over their samples, and this
 * does to each what the module would have done at the hit: it checks whose it is, runs the recipe,
 * and writes the result to an ordinary buffer.
 *
 *   backend.c   the backend's operations       events.c      an evsel for each tracepoint or kprobe
 *   syscalls.c  the evsels for system calls    sample.c      from a sample to the buffer
 *   facts.c     what recipes ask of the host   follow.c      whose samples are recorded
 *   width.c     32-bit and 64-bit calls        renumbered.c  exits that have another call's number
 *   switches.c  those that the kernel omits
 *
 * The control thread changes a link only under READER_GUARD.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_BACKEND_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_BACKEND_H

#include "common/proc/namespace.h"
#include "consumerd/capture/stacks.h"
#include "consumerd/source/kernel/backend.h"
#include "consumerd/source/kernel/perf/renumbered.h"
#include "consumerd/source/kernel/perf/switches.h"
#include "consumerd/source/kernel/sample_contexts.h"

struct bound_recipe {
	struct wisp_recipe *recipe; /* owned; NULL if nothing is bound */
	struct wisp_fetch_needs needs;
};

/* One tracepoint or kprobe. System calls share those on the raw entry and exit. */
struct kernel_evsel {
	struct evsel evsel;
	struct evsel call_count; /* beside a kretprobe; see kernel_evsel_check_returns() */
	struct perf_link *link;
	struct wisp_place place;
	struct bound_recipe binding;
	bool passes[WISP_SYSCALLS]; /* the calls that its filter takes, and no other evsel's */
	u64 opened;		    /* on perf's clock */
};

/* What one CPU's earlier records say about its next sample. */
struct link_cpu {
	u32 interruptions; /* of its ring, as last seen */
	struct last_switch last_switch;
} __aligned(WISP_CACHE_LINE);

struct perf_link {
	struct kernel_link link;
	struct target *target;
	struct target_watch watch;
	struct task_observer observer;
	struct buffer *minor_gaps; /* from the first start */
	int tracefs;
	u32 first_word; /* where a raw record's 8-byte fields start, after the common ones */
	struct switch_format switches;
	u32 own_pid;
	bool kernel_stacks;
	bool has_timers;

	struct evlist evlist;
	struct evsel leader; /* of the counters */
	struct sample_contexts asked;
	VECTOR(struct kernel_evsel *) evsels;
	VECTOR(struct bound_recipe) calls[WISP_SITE_SYSCALL_EXIT + 1][2 * WISP_SYSCALLS];
	struct wisp_recipe *tracker; /* owned; see struct wisp_track */

	/* The readers change these. */
	struct link_cpu *cpus;
	u32 *global_ids, *local_ids; /* by the other, if the daemon is in a pid namespace */
	struct renumbered_calls renumbered;
	u64 code[WISP_CODE_SLOTS];
};

/* How every raw record starts. Some kernels have more of them. */
struct common_fields {
	u16 type;
	u8 flags;
	u8 preempt_count;
	u32 tid; /* global */
};

enum {
	FLAG_IRQS_OFF = 0x01,
	FLAG_NEED_RESCHEDULE = 0x04,
	FLAG_HARDIRQ = 0x08,
	FLAG_SOFTIRQ = 0x10,
	FLAG_NMI = 0x40,
	FLAGS_INTERRUPT = FLAG_HARDIRQ | FLAG_SOFTIRQ | FLAG_NMI,
};

/* One sample on its way to the buffer. It is the `host` of the recipe's fetch. */
struct kernel_sample {
	struct perf_link *link;
	struct perf_sample *perf;
	struct common_fields common;
	bool per_thread;       /* so it is of a followed task */
	bool name_in_doubt;    /* and a recipe has asked for it */
	u32 named_tid;	       /* the last thread that a recipe asked about, */
	struct proc_ids named; /* and its ids */
	const struct stack_copy *user_stack;
};

static inline bool is_syscall(u32 kind)
{
	return kind >= WISP_SITE_SYSCALL_ENTRY && kind <= WISP_SITE_SYSCALL_EXIT;
}

/* Room for a record, which is the reading thread's own. */
static inline u8 *sample_scratch(const struct kernel_sample *sample)
{
	struct text *scratch = &sample->perf->context.group->scratch;

	scratch->length = 0;
	return (u8 *)text_reserve(scratch, sizeof(struct wisp_cell) + WISP_OUTPUT_MAX +
						   2 * WISP_FETCH_SLACK);
}

/* events.c. The first opens the evlist, with the events that every link has. */
int kernel_evlist_open(struct perf_link *link, struct channel *channel);
/* Takes @filter. The evsel is on the link's list if this succeeds. */
int kernel_evsel_open(struct perf_link *link, const struct wisp_place *place, bool per_thread,
		      char *filter, struct kernel_evsel **opened);
void kernel_evsel_close(struct kernel_evsel *event);
void kernel_evsel_free(struct kernel_evsel *event); /* after the evlist has closed */
/* Marks a gap if a kretprobe has missed returns. Call it while the event is still on. */
void kernel_evsel_check_returns(struct kernel_evsel *event);
/* Fills in a kprobe's raw record from the registers in its sample. */
void kprobe_take_registers(struct cursor *sample, struct wisp_raw_kprobe *raw);

/* syscalls.c. The first takes the recipe. */
void syscalls_bind(struct perf_link *link, u32 kind, u32 slot, struct bound_recipe binding);
void syscalls_unbind(struct perf_link *link, int id); /* with -1, all */
/* Opens and closes evsels until they take the calls that are bound. */
int syscalls_settle(struct perf_link *link);

/* sample.c: the `take` of a kernel_evsel. */
bool kernel_sample_take(struct evsel *evsel, struct perf_sample *perf);

/* facts.c */
bool fact_is_known(enum wisp_fact fact);

/* follow.c. The first completes the sample's ids, and tells the task table what they show. */
void follow_identify(struct kernel_sample *sample);
/* Whether the target and the tracker both take the sample. */
bool follow_takes(const struct kernel_sample *sample, const struct wisp_recipe *recipe,
		  const u8 *raw);
/* Marks a gap if a switch that would have been recorded is missing before this one. */
void follow_check_switch(const struct kernel_sample *sample);
void follow_take_lost_forks(struct task_observer *observer, u64 begin, u64 end, bool missed_fork);

#endif
