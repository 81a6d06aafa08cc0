/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Copy programs. Every kernel event starts as a raw record: the one that tracefs describes, or
 * the registers of a system call or kprobe. A program is a list of steps that turns it into the
 * fields of a CTF record. The daemon writes programs; the module runs them, or the daemon does
 * where there is no module. Steps only go forward, and a verified program stays inside its input
 * and its output whatever the record holds.
 */
#ifndef WISP_CORE_COPY_H
#define WISP_CORE_COPY_H

#include "core/port.h"

#define WISP_STEPS_MAX 256
#define WISP_RAW_MAX 8192     /* bytes in a raw record */
#define WISP_FIXED_MAX 4000   /* bytes in the fields of fixed size */
#define WISP_OUTPUT_MAX 20480 /* bytes in all fields */
#define WISP_COPY_SLACK 8     /* steps read and write whole words, this far past the end */
#define WISP_PEEK_MAX 4096    /* bytes in a string, or a list of them, read through a pointer */
#define WISP_STRINGS_MAX 128  /* in such a list */
#define WISP_STACK_MAX 127    /* frames */
#define WISP_SOCKET_MAX 110   /* bytes of a socket's address that are read */
#define WISP_COMM_SIZE 16
#define WISP_FRAME_CUT (~0ULL) /* the last frame of a stack that has more than was found */
#define WISP_UNREADABLE "(fault)"
#define WISP_UNKNOWN "(unknown)"
#define WISP_CUT "..."

enum wisp_step_kind {
	WISP_STEP_MOVE, /* `size` bytes of (the word at `from` + `add`) & `mask` */
	WISP_STEP_END,
	WISP_STEP_COPY, /* `size` bytes at `from` */
	WISP_STEP_FACT, /* `size` bytes of fact number `from` */
	WISP_STEP_PROCNAME,
	WISP_STEP_NOTE, /* no output: the word at `from` is code, which will need a name */

	/* These work on an address that the program keeps. */
	WISP_STEP_LOAD,	  /* no output: the address is the word at `from` & `mask` */
	WISP_STEP_THREAD, /* no output: in place of an address, the thread id at `from` */
	WISP_STEP_FOLLOW, /* no output: the address is the word at address + `add` */
	WISP_STEP_GUARD,  /* no output: the address is 0 if the s64 at `from` is negative */
	WISP_STEP_ROOM,	  /* no output: the s64 at `from` is the room at the address, or negative */
	WISP_STEP_PEEK,	  /* `size` bytes at address + `add` */
	WISP_STEP_MEMBER, /* the same, but all ones if they cannot be read */
	WISP_STEP_FAULTS, /* a byte: how many reads have failed */

	/* From here on, the size of the output varies. */
	WISP_STEP_PEEK_STRING,	/* the string at address + `add` */
	WISP_STEP_PEEK_STRINGS, /* a u32 count, then the strings of `size`-byte pointers */
	WISP_STEP_PEEK_ARGV,	/* the same, where the word at `from` is the size of a pointer */
	WISP_STEP_PEEK_SOCKET, /* part `add` of a socket address, whose size is the u32 at `from` */
	WISP_STEP_PEEK_PEER,   /* the same, where the word at `from` & `mask` points to the size */
	WISP_STEP_STRING,      /* the string that the u32 at `from` locates, counting from `add` */
	WISP_STEP_SEQUENCE,    /* a u32 count, then the `size`-byte items that it locates */
	WISP_STEP_STACK,       /* a u32 count, then u64 frames; the user's if `from` is 1 */
	WISP_STEP_COUNT,
};

/* Two u16, and a string. */
enum wisp_socket_part {
	WISP_SOCKET_FAMILY,
	WISP_SOCKET_PORT,
	WISP_SOCKET_ADDRESS
};

struct wisp_step {
	u16 kind;
	u16 size;
	u32 from;
	s64 add;
	u64 mask;
};

/* Integers about the task or the moment of an event, of which contexts are made. */
enum wisp_fact {
	WISP_FACT_PID,
	WISP_FACT_TID,
	WISP_FACT_PPID,
	WISP_FACT_VPID,
	WISP_FACT_VTID,
	WISP_FACT_VPPID,
	WISP_FACT_CHILD_PID, /* within sched_process_fork */
	WISP_FACT_UID,
	WISP_FACT_EUID,
	WISP_FACT_SUID,
	WISP_FACT_GID,
	WISP_FACT_EGID,
	WISP_FACT_SGID,
	WISP_FACT_VUID,
	WISP_FACT_VEUID,
	WISP_FACT_VSUID,
	WISP_FACT_VGID,
	WISP_FACT_VEGID,
	WISP_FACT_VSGID,
	WISP_FACT_PRIO,
	WISP_FACT_NICE,
	WISP_FACT_CGROUP,
	WISP_FACT_CGROUP_NS,
	WISP_FACT_IPC_NS,
	WISP_FACT_MNT_NS,
	WISP_FACT_NET_NS,
	WISP_FACT_PID_NS,
	WISP_FACT_TIME_NS,
	WISP_FACT_USER_NS,
	WISP_FACT_UTS_NS,
	WISP_FACT_CPU,
	WISP_FACT_INTERRUPT, /* 0 in a task, 1 in a softirq, 2 in an IRQ, 3 in an NMI */
	WISP_FACT_INTERRUPTIBLE,
	WISP_FACT_PREEMPTIBLE,
	WISP_FACT_NEED_RESCHEDULE,
	WISP_FACT_MIGRATABLE,
	/* Of the thread that WISP_STEP_THREAD named, in its own pid namespace; 0 if unknown. */
	WISP_FACT_THREAD_VTID,
	WISP_FACT_THREAD_VPID,
	WISP_FACT_THREAD_PID_NS,
	WISP_FACT_COUNTER, /* plus the number of one of the CPU's counters; not in the module */
	WISP_FACT_COUNT = WISP_FACT_COUNTER + 32,
};

/* What the verifier learns about a program. */
struct wisp_copy_needs {
	u32 input;  /* a shorter raw record must not be given to it */
	u32 output; /* exact, unless `varies` */
	bool varies;
};

/* The last of the @count steps, and no other, must be WISP_STEP_END. */
int wisp_copy_verify(const struct wisp_step *steps, u32 count, struct wisp_copy_needs *needs);

/* One run of a program. Zero `faults` first. */
struct wisp_copy {
	const u8 *raw;
	u32 raw_size;
	u32 faults;
	u64 address;
	s64 room;
	const u8 *limit; /* for a program that varies: WISP_OUTPUT_MAX past the output's start */
	void *host;	 /* for the functions at the end of this file */
};

static __always_inline u64 wisp_copy_word(const u8 *raw, u32 from)
{
	u64 word;

	__builtin_memcpy(&word, raw + from, sizeof(word));
	return word;
}

/* Runs the moves that start at *@step, which are all that most programs have. */
static __always_inline u8 *wisp_copy_moves(const struct wisp_step **steps, const u8 *raw, u8 *out)
{
	const struct wisp_step *step = *steps;

	for (; step->kind == WISP_STEP_MOVE; step++) {
		u64 word = (wisp_copy_word(raw, step->from) + step->add) & step->mask;

		__builtin_memcpy(out, &word, sizeof(word));
		out += step->size;
	}
	*steps = step;
	return out;
}

/* Returns where the output ends, or NULL if it would pass the limit. */
u8 *wisp_copy_run(struct wisp_copy *copy, const struct wisp_step *steps, u8 *out);

/* Whoever runs programs provides these. None may sleep or fault. */
u64 wisp_host_fact(struct wisp_copy *copy, enum wisp_fact fact);
void wisp_host_procname(struct wisp_copy *copy, u8 *to);
/* Stores at most WISP_STACK_MAX frames, unaligned, and returns their number. */
u32 wisp_host_stack(struct wisp_copy *copy, bool user, u8 *to);
void wisp_host_note_code(struct wisp_copy *copy, u64 address);
bool wisp_host_read(struct wisp_copy *copy, void *to, u64 address, u32 size);
/* Like strncpy_from_user(): the string's length, @size if it goes on, or less than zero. */
long wisp_host_read_string(struct wisp_copy *copy, char *to, u64 address, u32 size);
/* Prints the 4 or 16 bytes of an IP address, in at most 46 bytes with the NUL. */
void wisp_host_show_ip(char *to, const void *address, bool version6);

#endif
