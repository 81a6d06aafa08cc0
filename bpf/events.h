/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What the daemon shares with bpf/events.bpf.c, which does for one channel what wisp.ko does. Each
 * channel loads the programs with maps of its own, and the daemon has those in its memory too:
 *
 *   shared_memory  the gate, the clock, the sets of threads, and the image of the channel's recipes
 *   slots          for each CPU and level: scratch space, and the control of a ring (core/ring.h)
 *   areas          for each CPU: the data of its rings
 *
 * A program claims the first of its CPU's slots that is free, and so has that ring to itself
 * whether it is interrupted or preempted. It looks at the gate and the image only while it has a
 * claim. So once the daemon has changed either and then seen each slot free, no program acts on the
 * old state.
 *
 * The verifier takes tens of milliseconds over a program that can run any recipe. So most have a
 * plain form too, for the usual recipes. If a running channel comes to need the full form, the
 * plain one hands each hit over to it by a tail call, and no hit is missed or taken twice. A
 * counting channel loads a third form.
 */
#ifndef WISP_BPF_EVENTS_H
#define WISP_BPF_EVENTS_H

#include "bpf/filter_machine.h"
#include "bpf/screen.h"
#include "core/ioctl.h"
#include "core/timers.h"

#define EVENTS_IMAGE_SIZE (2U << 20) /* there are two: one in use, and one to build in */
#define EVENTS_AREA_MAX (1U << 29)   /* the verifier's limit on an offset */
#define EVENTS_AREA_SLACK (6 * 4096) /* it cannot know that a record ends inside its sub-buffer */
#define EVENTS_CLOCK_LINES 256
#define EVENTS_NOTES_MAX 16384
#define EVENTS_CHAIN_MAX 16 /* rules that count one event */
#define EVENTS_FAST_MOVES 16
#define EVENTS_FAST_SIZE (EVENTS_FAST_MOVES * sizeof(u64))

/* Constants, by which the verifier bounds offsets and drops code. */
struct events_settings {
	struct wisp_geometry shape;
	u32 cycles;  /* the session's clock is the cycle counter */
	u32 sampled; /* records go out in perf samples, which add what BPF cannot have */
	u32 counts;
	u32 area_size;
	u32 follows_cgroup;
	s64 monotonic_offset; /* of the daemon's time namespace */

	/* How far two of the kernel's per-CPU variables lie from the CPU's run queue. */
	s64 preempt_count;
	s64 programs_active;
	u32 hardirq_shift;	  /* in the first */
	u32 counts_misses;	  /* the kernel does, for programs at kprobes */
	u32 timers_point_to_time; /* hrtimer_expire_entry takes its `now` by address */
	u32 unused;
};

/* The tracepoints whose records are made from their arguments, which spares perf's work. */
enum direct_tracepoint {
	DIRECT_SWITCH,
	DIRECT_WAKING,
	DIRECT_WAKEUP,
	DIRECT_HANDLER_ENTRY,
	DIRECT_HANDLER_EXIT,
	DIRECT_SOFTIRQ_RAISE,
	DIRECT_SOFTIRQ_ENTRY,
	DIRECT_SOFTIRQ_EXIT,
	DIRECT_TIMER_ENTRY,
	DIRECT_TIMER_EXIT,
	DIRECT_SITES
};

/* A thread's ids in its own pid namespace. */
struct inner_ids {
	u32 vpid, vtid, pid_ns;
};

/* Follows each raw record, so that the usual contexts take no more than a move. */
struct hit_facts {
	u32 pid, tid;
	char procname[WISP_COMM_SIZE];
	struct inner_ids inner; /* these three, if the binding asks */
	u32 interrupt;
	u64 cgroup;
};

/* In an image, whatever is "at" is a number of bytes from the first image, or 0 for nothing. */
struct image_operand {
	u32 steps_at;
	u32 index;
	u8 size; /* these three are as in a struct wisp_reading */
	u8 is_signed;
	u8 counted;
	u8 unused[5];
};

enum binding_flag {
	BINDING_FAST = 1, /* it has only moves, and few */
	BINDING_FULL = 2, /* it takes the full form of its program */
	BINDING_INTERRUPT = 4,
	BINDING_INNER_IDS = 8,
	BINDING_STACK = 16, /* the kernel's */
	BINDING_OWNERLESS = 32,
	BINDING_CGROUP = 64,
	BINDING_FACTS = BINDING_INTERRUPT | BINDING_INNER_IDS | BINDING_CGROUP,
};

/* A recipe, at one site. */
struct image_binding {
	u16 id;
	u16 flags;
	u32 steps_at;
	u32 output;	/* if it is fast */
	s32 last_start; /* in a sub-buffer, for such a record */
	u32 input;
	u16 subjects[WISP_SUBJECTS_MAX];
	u32 filter_at;
	u32 operands_at;
	u32 screen_at;
	u32 first_test; /* or the verdict */
	u64 cookie;	/* of the attachment. One that is still being closed has another. */
	u64 address;	/* of a kprobe */
	struct wisp_tally tally;
	u32 next_at; /* if it counts: the next binding of its site, or 0 */
	u32 unused;
};

enum call_flag {
	CALL_ENTRY = 1, /* there is something to do at the call's entry, in either width */
	CALL_EXIT = 2,
	CALL_NOTED = 4,	     /* its entry may have left a note for its exit */
	CALL_RENUMBERED = 8, /* the entry of another may have */
};

struct image_call {
	u32 bindings_at[WISP_SITE_SYSCALL_EXIT - WISP_SITE_SYSCALL_ENTRY + 1];
	u16 renumbered; /* its exit will have another number */
	u16 room;	/* which argument points to the size of its buffer for an address, or 0 */
};

/* An image starts with this. */
struct image_directory {
	u8 call_flags[WISP_SYSCALLS];
	struct image_call calls[2 * WISP_SYSCALLS];
	u32 direct_at[DIRECT_SITES];
	u32 tracker_at; /* a binding */
	u32 cookies_at; /* the offset of a binding, for each low half of a cookie */
	u32 cookie_count;
	u32 unused;
};

/* cycles = offset + CLOCK_MONOTONIC * slope / 2^WISP_TICK_SHIFT */
struct clock_line {
	u64 offset;
	u64 slope;
};

static __always_inline u64 clock_line_at(const struct clock_line *line, u64 ns)
{
	return line->offset + wisp_scale(ns, line->slope);
}

enum events_gate {
	GATE_OPEN = 1,
	GATE_FOLLOWING = 2,
};

struct events_shared {
	u32 gate;
	u32 directory_at;
	u32 line;  /* the latest. A program that has loaded an older number still finds it whole. */
	u32 run;   /* how many starts there have been */
	u32 owner; /* the daemon's process */
	u32 launcher; /* is wisp's own until it has one more exec than this: */
	u64 launcher_execs;
	u64 cgroup;			       /* the id of the one that is followed, or 0 */
	u64 started;			       /* on the channel's clock, when it last did */
	u64 strays __aligned(WISP_CACHE_LINE); /* hits on CPUs that have no slots */
	struct clock_line lines[EVENTS_CLOCK_LINES] __aligned(WISP_CACHE_LINE);
	u64 quiet_cpus[WISP_CPUS_MAX / 64]; /* these never wake the daemon */
	u64 followed[WISP_TIDS_MAX / 64];
	u64 tracked[WISP_TIDS_MAX / 64]; /* the last verdict, for a thread that has been reaped */
	u64 noted[WISP_TIDS_MAX / 64];	 /* threads that may have a struct call_note */
	u64 code[WISP_CODE_SLOTS];
	u8 images[2 * EVENTS_IMAGE_SIZE + sizeof(struct image_directory)];
};

/* Hits that reached no ring, and when. The daemon sets `reported`, which starts a new interval. */
struct missed_hits {
	u64 count, reported;
	u64 first_time, last_time;
};

/* One hit, on its way to the ring. */
struct event_hit {
	u64 claim;
	u32 data_at; /* the daemon sets these three: in the CPU's area */
	u32 data_mask;
	u32 number;	     /* of the slot */
	u32 kind;	     /* of the site */
	u64 record;	     /* the address from which a tracepoint's strings are located */
	u64 subject;	     /* the task whose ids the tracker is asked about, or 0 */
	u64 first_namespace; /* of pids, once it is known */
	u64 inner_task, inner_thread; /* whose inner ids the facts have */
	struct inner_ids found;
	u16 interruptible;
	u16 is_direct;
	u32 faulted; /* a recipe or its filter could not read some memory */

	u32 binding_at;
	u32 next_step_at;
	u32 used;	  /* of the output */
	u32 operand_at;	  /* there, where a filter's next operand goes */
	u32 list_at;	  /* there, the start of a list of strings that is being read, plus 1 */
	u64 pointer_size; /* of that list */
	u64 cursor[4];	  /* for other loops */
	struct wisp_fetch fetch;
	struct wisp_timing timing;
	u64 position; /* of the last record that was copied to the ring */

	u8 raw[WISP_RAW_MAX] __aligned(8);
	struct hit_facts facts;
	u64 slack;
	struct filter_machine machine;
	u64 frame_count;
	u64 frames[WISP_STACK_MAX];
	u8 socket[128] __aligned(8);
	u32 sample_id; /* a sample is these two, and then the output */
	u32 sample_size;
	u8 output[WISP_OUTPUT_MAX + WISP_RAW_MAX + 2 * WISP_LIMIT_SLACK] __aligned(8);
};

struct events_slot {
	struct event_hit hit;
	/* These are used only in a CPU's first slot. */
	struct missed_hits missed __aligned(WISP_CACHE_LINE);
	struct missed_hits dropped;  /* by the kernel, inside a program; see events/tracepoint.h */
	struct missed_hits withheld; /* switches that the kernel gave to no program */
	u64 running;		     /* the task that the last switch was to, or 0 */
	u64 running_tid;
	u64 switched_at; /* or earlier */
	struct wisp_ring ring;
};

/* Identifies a thread even across an exec, in which it takes its process's id. */
struct thread_key {
	u64 task, process;
};

/* What the entry of a call in progress has to tell its exit. Most have nothing. */
struct call_note {
	u32 slot;
	u32 run;
	s32 room;
	u32 faulted;
	u64 execs; /* the thread's count of them */
	u64 arguments[6];
};

/* What the daemon learns by running a program itself. */
struct kprobe_answer {
	u64 address;
	u64 missed; /* for want of room for a call, or inside another kprobe */
	u64 hits;   /* unless the kernel counts misses: the others, */
	u64 runs;   /* and then for how many hits of all the channel's kprobes a program has run */
};

#endif
