/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What the daemon and bpf/uprobe.bpf.c share. One program serves every uprobe and USDT probe of a
 * channel. A breakpoint's cookie names a run of fetch steps (core/fetch.h), whose raw record is the
 * thread's registers, in the order of core/registers.h. The program runs them, and writes a hit
 * with the finished CTF fields to a BPF ring buffer, unless the probe's filters refuse it.
 */
#ifndef WISP_BPF_UPROBE_H
#define WISP_BPF_UPROBE_H

#include "core/breakpoint.h"
#include "core/fetch.h"

#define HIT_IDS_MAX 16384
#define HIT_STEPS_MAX 448	  /* of one probe: 32 fields of 14 steps */
#define HIT_TEST_STEPS_MAX 5	  /* of a jump's test */
#define HIT_ALL_STEPS (3 * 65536) /* of a channel */
#define HIT_FIELDS_MAX 131072	  /* bytes; a hit with more is lost */
#define HIT_STACK_MAX 65536	  /* bytes */
#define HIT_CPUS_MAX 8192
#define HIT_PIDS_MAX (1 << 22)
#define HIT_SCRATCHES_TRIED 32
#define HIT_COUNTERS_MAX 8
#define HIT_TOKENS_MAX 65536
#define HIT_CGROUP_LEVELS 64
#define HIT_CODE_SIZE (1 << 18) /* bytes, for all the filters that a channel has ever had */
#define HIT_FILTERS_MAX 16	/* of one probe */

/* It is 0 for a breakpoint whose only job is to increment a semaphore. */
union uprobe_cookie {
	u64 word;
	struct {
		u64 id : 16;
		u64 generation : 16; /* see `generations` below */
		u64 first_step : 20;
		u64 step_count : 10;
		u64 has_action : 1;
		u64 has_event : 1;
	};
};

/* By id, for the breakpoints that are more than a plain probe. */
struct uprobe_action {
	struct breakpoint_action action;
	u64 call; /* the same for all breakpoints of one uretprobe on one function */
	u32 first_step, step_count; /* these leave the test's value in `length` */
};

/* Stands for a call that has gone on in another function; see common/elf/returns.h. */
struct uprobe_token {
	u64 call;
	u64 stack_pointer;
	u64 pid;
};

/* Offsets in the kernel's structs, which the daemon looks up if the kernel has BTF. */
struct task_layout {
	u32 known;
	u32 task_cred, cred_uids[3], cred_capabilities, cred_namespace, namespace_owner;
	u32 task_state, state_dumpable;
	u32 task_leader, task_pid, pid_level, pid_numbers, namespace_common, common_inode;
};

/* After it come the fields, the counts of any counters and, with stacks, registers and stack. */
struct uprobe_hit {
	u64 time; /* CLOCK_MONOTONIC */
	u32 tid, pid;
	u32 uid, gid;
	u64 cgroup;
	char name[WISP_COMM_SIZE];
	u16 id;
	u16 cpu;
	u32 fields_size;
};

/*
 * Where a filter's operand is: `offset` bytes past the end of the hit's `after`th field of variable
 * size, or with 0 past the start of the struct uprobe_hit.
 */
struct hit_operand {
	u16 after;
	u16 scalar;
	u32 offset;
	u32 size;  /* 0 if it is the next field of variable size */
	u32 index; /* of an item, or WISP_NO_INDEX for all as text */
};

/* A link in a probe's list of filters, before its operands. Both members are offsets in `code`. */
struct hit_filter {
	u32 code_at;
	u32 next_at;
};

#define HIT_NO_FILTER 8 /* ends such a list */

/* Settings and counts, in a map that the daemon has in its own memory too. */
struct uprobe_shared {
	u32 on;
	u16 stacks;	      /* whether hits have them */
	u16 counters;	      /* how many a hit has */
	u64 wake_at;	      /* bytes in the ring */
	u64 namespace_device; /* of the daemon's pid namespace, or 0 for the first */
	u64 namespace_inode;
	u64 cgroup;	  /* hits count only in the one with this id, and under it; 0 for all */
	u64 tokens_added; /* ever */
	u32 member; /* values come only from processes that this user could debug; 0 for all */
	struct task_layout layout;
	u16 generations[HIT_IDS_MAX]; /* of each id's latest link; hits of older ones are ignored */
	u64 lost[HIT_CPUS_MAX];
	u8 ignored[HIT_PIDS_MAX / 8]; /* processes that are known to be of no interest */
	u32 filters_at[HIT_IDS_MAX]; /* a list, of which one must take the hit; or 0 for all hits */
	u8 has_refused[HIT_IDS_MAX];
	u8 code[HIT_CODE_SIZE] __aligned(8);
	u64 slack[4]; /* for a read at its very end */
};

#endif
