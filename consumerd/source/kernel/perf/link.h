/* SPDX-License-Identifier: MIT */
/*
 * The backend that uses perf_event_open(). Each CPU has one perf ring, which all of a channel's
 * events share. A thread takes their samples in time order, does to each what the module would have
 * done at the hit, and writes the result to an ordinary buffer.
 *
 *   link.c    the backend's functions and thread      tap.c     perf events
 *   sample.c  from perf's records to the buffer        tasks.c   who is who, and who is followed
 *   width.c   32-bit calls and 64-bit ones             renumbered.c  exits that hide their call
 *   switches.c  those that the kernel withheld         losses.c  what is missing, and when
 *   gaps.c    a stream for the gaps that hide little   locks.c  the global ones, which have names
 *   peek.c    callers' memory, by BPF                  ids.c     ids in containers, by BPF
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_LINK_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_LINK_H

#include <pthread.h>

#include "common/model/perf_counter.h"
#include "consumerd/capture/perf_clock.h"
#include "consumerd/capture/perf_ring.h"
#include "consumerd/capture/stacks.h"
#include "consumerd/source/kernel/perf/gaps.h"
#include "consumerd/source/kernel/perf/pidns_bpf.h"
#include "consumerd/source/kernel/perf/locks.h"
#include "consumerd/source/kernel/perf/losses.h"
#include "consumerd/source/kernel/perf/syscall_bpf.h"
#include "consumerd/source/kernel/perf/switches.h"
#include "consumerd/source/kernel/perf/tasks.h"
#include "consumerd/source/kernel/backend.h"

struct binding {
	struct wisp_recipe *recipe; /* owned; NULL if nothing is bound */
	struct wisp_fetch_needs needs;
};

/* One tracepoint or kprobe. System calls share those on the raw entry and exit. */
struct tap {
	struct wisp_place place;
	struct binding binding;
	struct lock_field lock;
	char *filter;	 /* the kernel's, for system calls */
	bool inherited;	 /* by followed tasks; otherwise it takes whole CPUs */
	bool partial;	 /* some of those may lack it */
	bool told_width; /* of each call, by the syscall_bpf's notices; otherwise by the sample */
	bool passes[WISP_SYSCALLS]; /* the calls that `filter` does, and no other tap's */
	u64 opened;		    /* on the session's clock */
	struct tap *next;	    /* in the link */
};

/* One perf event of a tap. */
struct spout {
	u64 id;
	int fd;
	u32 cpu;
	struct tap *tap;
	u64 lost;	   /* as last read */
	bool counts_calls; /* of a kretprobe's function, and has no samples */
};

struct perf_cpu {
	struct perf_ring ring; /* unmapped while the CPU has not been online */
	u64 next_time;	       /* of the ring's next record */
	u64 ring_id;	       /* of the event that owns it */
	u32 user_copy_tid;     /* whose entry comes next, or 0 */
	struct user_copy *user_copy;
	enum syscall_width width; /* by the last notice */
	bool width_in_doubt;	  /* for the next call's sample */
	bool syscall_bpf_mute;
	struct cpu_holder holder;
	u64 last_switch;  /* on the session's clock */
	u64 last_offline; /* when it was last found so, or 0 once its return is dealt with */
	struct ring_losses losses;
};

struct perf_link {
	struct kernel_link link;
	u32 cpu_count;
	u32 own_pid;
	bool kernel_stacks;
	/*
	 * A bit for each of perf_counters that is a context. All of a CPU's events are then one
	 * group, which each sample reads: the ring's owner, the counters in order, then the taps.
	 */
	u32 counters;
	VECTOR(int) counter_fds;
	u64 ring_size;
	struct switch_format switches;
	int tracefs;
	u32 first_word; /* where a raw record's 8-byte fields start, after the common ones */
	pthread_t thread;
	int nudge; /* an eventfd that ends the thread */

	pthread_mutex_t lock; /* over all that follows */
	bool running;
	bool counts_lost; /* each event does, on this kernel */
	struct perf_clock clock;
	struct perf_cpu *cpus;
	struct tap *taps;
	VECTOR(struct spout) spouts; /* by id */
	struct binding calls[WISP_SITE_SYSCALL_EXIT + 1][2 * WISP_SYSCALLS];
	struct wisp_recipe *tracker; /* owned; see struct wisp_track */
	bool syscall_bpf_tried, pidns_bpf_tried;
	struct pidns_bpf *pidns_bpf;
	struct syscall_bpf *syscall_bpf;
	struct stacks *stacks; /* NULL unless the channel has users' stacks */
	struct open_gaps open_gaps;
	struct buffer *minor_gaps; /* from the first start */
	struct tasks tasks;
	u64 code[WISP_CODE_SLOTS];
	u8 output[WISP_OUTPUT_MAX + WISP_FETCH_SLACK];
};

/* Every sample starts so, and every other record ends with the same in another order. */
#define SAMPLE_START (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

static inline bool is_syscall(u32 kind)
{
	return kind >= WISP_SITE_SYSCALL_ENTRY && kind <= WISP_SITE_SYSCALL_EXIT;
}

u64 taps_ring_size(const struct perf_link *link, const struct channel *channel);
/* Maps the ring of each online CPU that has none, and extends the taps to it. */
int taps_add_cpus(struct perf_link *link);
void taps_drop_cpu(struct perf_link *link, u32 cpu);
/* Takes @filter. The tap is on the link's list if this succeeds. */
int tap_open(struct perf_link *link, const struct wisp_place *place, bool inherited, char *filter,
	     struct tap **tap);
void tap_close(struct perf_link *link, struct tap *tap);
/* Marks a gap if a kretprobe has missed returns. Call it while the taps are still on. */
void taps_check_returns(struct perf_link *link);
void taps_switch(struct perf_link *link, bool on);
const struct spout *spout_find(const struct perf_link *link, u64 id);
/* How many samples the CPU has dropped since the last call. */
u64 spouts_take_lost(struct perf_link *link, u32 cpu);
/* Fills in a kprobe's raw record from what follows the kernel's own in a sample. */
void tap_read_registers(struct cursor *sample, struct wisp_raw_kprobe *raw);

/* Takes every record that is older than the call. With @final, losses are counted to the last. */
void samples_drain(struct perf_link *link, bool final);
bool samples_know_fact(enum wisp_fact fact);
/* Asks the tracker about every thread that there is now. */
void samples_judge_threads(struct perf_link *link);
/* If a full ring may have hidden any, looks for them in /proc; unless @now, not too often. */
void samples_find_missed_forks(struct perf_link *link, bool now);

#endif
