/* SPDX-License-Identifier: MIT */
/*
 * What the daemon and its BPF program share. One program serves every probe: the breakpoint's
 * cookie names a run of steps, each of which appends one finished CTF field to the hit.
 */
#ifndef WISP_BPF_UPROBE_H
#define WISP_BPF_UPROBE_H

#include <linux/types.h>

#include "core/passage.h"

#define HIT_IDS_MAX 16384
#define HIT_STEPS_MAX 32      /* of one probe */
#define HIT_ALL_STEPS 65536   /* of a channel */
#define HIT_DEPTH_MAX 4	      /* dereferences */
#define HIT_FIELD_MAX 65536   /* bytes, like the next two */
#define HIT_FIELDS_MAX 131072 /* a hit with more is lost */
#define HIT_STACK_MAX 65536
#define HIT_CPUS_MAX 8192
#define HIT_PIDS_MAX (1 << 22)
#define HIT_DESKS_TRIED 32
#define HIT_COUNTERS_MAX 8
#define HIT_TOKENS_MAX 65536
#define HIT_LISTED_MAX 3

#define HIT_UNKNOWN 2
#define HIT_NULL_MARK "(null)"
#define HIT_FAULT_MARK "(unreadable)"
#define HIT_CUT_MARK "[...cut]"

enum hit_shape {
	HIT_NUMBER,
	HIT_STRING,   /* of at most `count` bytes */
	HIT_ARRAY,    /* of `count` items */
	HIT_SEQUENCE, /* its length, then at most `count` items */
	HIT_FAULTS,   /* how many of the fields before could not be read */
	HIT_UNLISTED, /* a byte: 0 if number & `mask` is `listed`, 1 if not, or HIT_UNKNOWN */
};

struct hit_step {
	struct operand value;
	struct operand length;		  /* of a sequence; or where the literals start */
	__s32 offsets[HIT_DEPTH_MAX + 1]; /* as in struct probe_argument */
	__u32 count;
	__u32 literals_size; /* a string among them is put in braces */
	__u16 mask;
	__u16 listed[HIT_LISTED_MAX];
	__u8 depth;
	__u8 shape;
	__u8 size;	  /* of the number, or of an item */
	__u8 length_size; /* in the hit */
	__u8 marks_cut;	  /* a byte after the items says whether there were more */
	__u8 counted; /* a string of Go's: its length is `length`, or the word after its pointer */
};

/* Of a breakpoint that is more than a plain probe. */
struct hit_passage {
	struct passage passage;
	__u64 call; /* the same for all the breakpoints of one uretprobe on one function */
};

/* A call that has gone on in another function; see common/elf/returns.h. */
struct hit_token {
	__u64 call;
	__u64 stack_pointer;
	__u64 pid;
};

/* Offsets in the kernel's structs; see layout.h. */
struct hit_layout {
	__u32 known;
	__u32 task_cred, cred_uids[3], cred_capabilities, cred_namespace, namespace_owner;
	__u32 task_state, state_dumpable;
	__u32 task_leader, task_pid, pid_level, pid_numbers, namespace_common, common_inode;
};

/* A cookie of 0 is for a breakpoint that only holds a semaphore up. */
#define HIT_COOKIE(id, first_step, step_count) \
	(1ULL << 63 | (__u64)(step_count) << 48 | (__u64)(__u16)(first_step) << 16 | (id))
#define HIT_HAS_PASSAGE (1ULL << 62)
#define HIT_GENERATION_SHIFT 32 /* of 16 bits that the engine adds to a cookie */

/* After it come the fields, the counts of any counters and, with stacks, registers and stack. */
struct hit {
	__u64 time; /* CLOCK_MONOTONIC */
	__u32 tid, pid;
	__u32 uid, gid;
	char name[16];
	__u16 id;
	__u16 cpu;
	__u32 fields_size;
};

/* Where a hit is put together. The program can be preempted, so it claims one. */
struct hit_desk {
	__u64 taken;
	__u64 registers[REGISTERS + 1]; /* REGISTER_NONE reads as 0 */
	__u64 flags;
	__u8 withheld; /* the session may not see this process's values */
	__u8 failed;   /* a read for the present field */
	__u8 faults;   /* fields that have failed */
	__u8 misleads; /* one of them looks like a value, and nothing says that it is none */
	struct hit hit;
	__u8 bytes[HIT_FIELDS_MAX + HIT_FIELD_MAX + 8192];
};

/* The daemon maps it. */
struct uprobe_shared {
	__u32 on;
	__u16 stacks;
	__u16 counters;
	__u64 wake_at;		/* bytes in the ring */
	__u64 namespace_device; /* of the daemon's pid namespace, or 0 for the first */
	__u64 namespace_inode;
	__u64 tokens_left; /* ever */
	__u32 member;	   /* the user to whose processes values are confined, or 0 */
	struct hit_layout layout;
	__u16 generations[HIT_IDS_MAX]; /* of each id's latest link; older ones may still fire */
	__u64 lost[HIT_CPUS_MAX];
	__u8 ignored[HIT_PIDS_MAX / 8]; /* processes that are known to be of no interest */
};

#endif
