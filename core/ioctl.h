/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What the daemon and wisp.ko say to each other. Each open of the device is one channel:
 *
 *   HELLO, CREATE, mmap() of the rings as core/ring.h lays them out, then BIND, START and the rest.
 *
 * Closing it and its watches ends everything, so a killed daemon leaves nothing behind.
 */
#ifndef WISP_CORE_IOCTL_H
#define WISP_CORE_IOCTL_H

#include <linux/ioctl.h>

#include "core/recipe.h"
#include "core/ring.h"

#define WISP_DEVICE "/dev/wisp"
#define WISP_ABI 6 /* goes up with any change to core/ that both sides see */

#define WISP_LEVELS 3	  /* probes in progress at once on a CPU; one more is lost */
#define WISP_SYSCALLS 512 /* numbers; the last stands for all from there on */
#define WISP_SITE_NAME_MAX 256
#define WISP_BINDINGS_MAX 32768 /* in a channel */
#define WISP_CODE_SLOTS 32768

/* This one never changes, so that any daemon can tell any module's version. */
struct wisp_hello {
	u32 abi;
	u32 cpus;
	char version[56];
};

struct wisp_create {
	struct wisp_geometry shape; /* with the module's `cpus`, and WISP_LEVELS */
	u32 cycles;		    /* 1 for the cycle counter, 0 for CLOCK_MONOTONIC */
	u32 counts;		    /* 1 if all its recipes count, and 0 if none does */
	s64 monotonic_offset;	    /* of the daemon's time namespace */
};

/*
 * How many of a ring's sub-buffers have memory of their own; the rest are the same ones again.
 * Few records are nested, so those rings get by with fewer, unless they must keep a history.
 */
static inline u32 wisp_subbufs_held(const struct wisp_geometry *shape, u32 level)
{
	if (!level || shape->overwrite)
		return shape->subbuf_count;
	return max(shape->subbuf_count / 4, (u32)WISP_SUBBUF_COUNT_MIN);
}

/* Bytes of records' room that the module takes for each CPU that has been online. */
static inline u64 wisp_module_cpu_memory(const struct wisp_geometry *shape)
{
	u64 subbufs = 0;

	for (u32 level = 0; level < WISP_LEVELS; level++)
		subbufs += wisp_subbufs_held(shape, level);
	return subbufs << shape->subbuf_shift;
}

/*
 * A watch is a descriptor that polls as readable while a batch's end lies beyond the tail
 * of a ring of its CPUs. A CPU interrupts itself to say so only while somebody is in such a poll.
 */
struct wisp_watch {
	u64 cpus; /* address of a bitmap */
	u64 size; /* in bytes, of whole u64; CPUs that the host cannot have are ignored */
};

enum wisp_site_kind {
	WISP_SITE_TRACEPOINT,	 /* `name` is SYSTEM:EVENT, `number` its id in tracefs */
	WISP_SITE_SYSCALL_ENTRY, /* `number`, plus WISP_SYSCALLS for a 32-bit caller */
	WISP_SITE_SYSCALL_LATE, /* as an entry, before the exit of a call whose entry had a fault */
	WISP_SITE_SYSCALL_EXIT,
	WISP_SITE_KPROBE, /* `name` is a symbol and `number` an offset; with no name, an address */
	WISP_SITE_KRETPROBE,
	WISP_SITE_KINDS,
};

/* A place in the kernel that gives raw records. */
struct wisp_place {
	u32 kind;
	u32 unused;
	u64 number;
	char name[WISP_SITE_NAME_MAX];
};

/* The raw record of a system call. Its layout is wisp's own, whatever the kernel's record has. */
struct wisp_raw_syscall {
	u64 unused; /* no field is at offset 0, which a recipe takes for none */
	s64 number;
	u64 arguments[6];
	s64 result;
	s64 room;	  /* at an exit: in the buffer for an address, as the entry saw it; or -1 */
	u64 pointer_size; /* at an exec's late entry: in the memory that it now reads */
};

#define WISP_KPROBE_ARGUMENTS 8

struct wisp_raw_kprobe {
	u64 ip;
	u64 caller; /* this and the next on return only, the arguments on entry only */
	u64 result;
	u64 arguments[WISP_KPROBE_ARGUMENTS];
};

/* Binding an id again at the same place replaces its recipe, without a gap. */
struct wisp_bind {
	struct wisp_place place;
	u64 recipe; /* address */
	u64 size;
};

/*
 * A tracker is a recipe with a filter on contexts, and no fields. While a channel has one, it takes
 * an event that has subjects only if one of them passes, or the task that caused it does. Any other
 * event's own filter can say as much. A size of 0 ends the tracking.
 */
struct wisp_track {
	u64 recipe; /* address */
	u64 size;
};

#define WISP_IOCTL_TYPE 0xf7
#define WISP_HELLO _IOR(WISP_IOCTL_TYPE, 0, struct wisp_hello)
#define WISP_CREATE _IOW(WISP_IOCTL_TYPE, 1, struct wisp_create)
#define WISP_BIND _IOW(WISP_IOCTL_TYPE, 2, struct wisp_bind)
#define WISP_UNBIND _IO(WISP_IOCTL_TYPE, 3) /* an id, wherever it is bound */
#define WISP_START _IO(WISP_IOCTL_TYPE, 4)
#define WISP_STOP _IO(WISP_IOCTL_TYPE, 5)   /* returns when no writer is left */
#define WISP_FOLLOW _IO(WISP_IOCTL_TYPE, 6) /* a pid: from now on, it and its descendants only */
/* The same, for a process that is wisp's own until it calls execve(). */
#define WISP_LAUNCH _IO(WISP_IOCTL_TYPE, 7)
/* Fills WISP_CODE_SLOTS u64 with the kernel addresses that records hold as code, and zeros. */
#define WISP_CODE _IO(WISP_IOCTL_TYPE, 8)
#define WISP_WATCH _IOW(WISP_IOCTL_TYPE, 9, struct wisp_watch) /* gives the descriptor */
#define WISP_TAKE_MISSED _IO(WISP_IOCTL_TYPE, 10) /* gives kprobes' missed hits since the last */
/* Gives 1 if the channel has events that reach a CPU only a moment after it comes online. */
#define WISP_LAGS _IO(WISP_IOCTL_TYPE, 11)
#define WISP_TRACK _IOW(WISP_IOCTL_TYPE, 12, struct wisp_track)
/* An id in cgroup v2: from now on, only the tasks that are in that group or under it. */
#define WISP_FOLLOW_CGROUP _IO(WISP_IOCTL_TYPE, 13)

#endif
