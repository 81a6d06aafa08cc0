/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Fetch steps: the language in which the daemon says how to get an event's fields. An event starts
 * as a raw record: the one that tracefs describes, or the registers of a system call or probe. A
 * program is a list of steps that turns it into the fields of a CTF record. Steps only go forward,
 * and a verified program stays inside its input and its output whatever the record holds.
 *
 *   core/fetch_step.h  what the steps that compute values and read memory do, for both back ends
 *   core/fetch.c       the verifier, and the C back end, which the module and the daemon run
 *   bpf/fetch.h        the BPF back end, for uprobes and for kernel events
 *
 * A back end gets memory and facts from its host, which owns the steps and all buffers.
 */
#ifndef WISP_CORE_FETCH_H
#define WISP_CORE_FETCH_H

#include "core/port.h"

#define WISP_STEPS_MAX 256
#define WISP_RAW_MAX 8192     /* bytes in a raw record */
#define WISP_FIXED_MAX 4000   /* bytes in the fields of fixed size */
#define WISP_OUTPUT_MAX 20480 /* bytes in all fields of a kernel event */
#define WISP_FETCH_SLACK 8    /* steps read and write whole words, this far past the end */
#define WISP_LIMIT_MAX 65536  /* bytes that a step's `limit` may allow */
#define WISP_LIMIT_SLACK 32   /* bytes that a field may have beyond that: marks and counts */
#define WISP_STRING_SIZE 4096 /* bytes in a list of strings, and in a string without a `limit` */
#define WISP_STRINGS_MAX 128  /* in such a list */
#define WISP_STACK_MAX 127    /* frames */
#define WISP_SOCKET_MAX 110   /* bytes of a socket's address that are read */
#define WISP_COMM_SIZE 16

/* Marks: what stands for a missing value. The first two must agree with <wisp/probe-abi.h>. */
#define WISP_NULL_MARK "(null)"
#define WISP_CUT_MARK "[...cut]"	 /* with WISP_PROBE_MARKS, after `limit` bytes */
#define WISP_FAULT_MARK "(unreadable)"	 /* with WISP_PROBE_MARKS */
#define WISP_KERNEL_CUT_MARK "..."	 /* without, as the last of `limit` bytes */
#define WISP_KERNEL_FAULT_MARK "(fault)" /* without */
#define WISP_UNKNOWN "(unknown)"
#define WISP_NOT_IN_UNKNOWN 2
#define WISP_FRAME_CUT (~0ULL) /* the last frame of a stack that has more than was found */

/*
 * A program has two variables, `value` and `length`. "The address" is value + `add`. After a read
 * has failed nothing more is read for that field, and it gives zeros or a mark.
 */
enum wisp_step_kind {
	WISP_STEP_MOVE, /* `size` bytes of (the word at `from` + `add`) & `mask` */
	WISP_STEP_END,
	WISP_STEP_COPY, /* `size` bytes at `from` */
	WISP_STEP_FACT, /* `size` bytes of fact number `from` */
	WISP_STEP_PROCNAME,
	WISP_STEP_NOTE, /* no output: the word at `from` needs a name, if in `range` from `add` */

	/* These have no output. */
	WISP_STEP_LOAD,	  /* value = the word at `from` & `mask` */
	WISP_STEP_THREAD, /* value = the thread id at `from` */
	WISP_STEP_INDEX,  /* value += the word at `from` * `size` */
	WISP_STEP_FOLLOW, /* value = the `size` bytes at the address, or 8 if `size` is 0 */
	WISP_STEP_EXTEND, /* value = the low `size` bytes of value + `add` */
	WISP_STEP_GUARD,  /* value = 0 if the s64 at `from` is negative */
	WISP_STEP_ROOM,	  /* length = the s64 at `from`: a buffer's size, or negative */
	WISP_STEP_LENGTH, /* length = value + `add` */

	WISP_STEP_VALUE,  /* `size` bytes of value + `add` */
	WISP_STEP_READ,	  /* `size` bytes at the address */
	WISP_STEP_MEMBER, /* the same, but all ones if they cannot be read */
	WISP_STEP_NOT_IN, /* a byte: 0 if value & `mask` is in `list`, 1, or WISP_NOT_IN_UNKNOWN */
	WISP_STEP_FAULTS, /* a byte: how many reads have failed */

	/* From here on, the size of the output varies. */
	WISP_STEP_READ_STRING,	 /* the string at the address, of at most `limit` bytes */
	WISP_STEP_READ_ARRAY,	 /* the `limit` items of `size` bytes there; zeros if it is null */
	WISP_STEP_READ_SEQUENCE, /* a count, then `length` such items, but at most `limit` */
	WISP_STEP_READ_STRINGS,	 /* a u32 count, then the strings of `size`-byte pointers */
	WISP_STEP_READ_ARGV,	 /* the same, where the word at `from` is the size of a pointer */
	WISP_STEP_READ_SOCKET, /* part `add` of a socket address, whose size is the u32 at `from` */
	WISP_STEP_READ_PEER,   /* the same, where the word at `from` & `mask` points to the size */
	WISP_STEP_STRING,      /* the string that the u32 at `from` locates, counting from `add` */
	WISP_STEP_SEQUENCE,    /* a u32 count, then the `size`-byte items that it locates */
	WISP_STEP_STACK,       /* a u32 count, then u64 frames; the user's if `from` is 1 */
	WISP_STEP_COUNT,
};

enum wisp_step_flag {
	WISP_SIGN_EXTEND = 1, /* for WISP_STEP_EXTEND */
	WISP_CUT_BYTE = 2,    /* a byte after a sequence says whether it had more items */
	WISP_PROBE_MARKS = 4, /* a string has the marks of programs' probes, not the kernel's */
	WISP_COUNTED = 8,     /* a string ends after `length` bytes, as Go's do */
	WISP_BRACES = 16,     /* a string in the `range` bytes from address `length` gets braces */
};

/* Two u16, and a string. */
enum wisp_socket_part {
	WISP_SOCKET_FAMILY,
	WISP_SOCKET_PORT,
	WISP_SOCKET_ADDRESS
};

struct wisp_step {
	u8 kind;
	u8 flags;
	u16 size;
	union {
		u32 from;
		u32 limit;
	};
	union {
		s64 add;
		u16 list[4];
	};
	union {
		u64 mask;
		u64 range;
		u64 count_size; /* in bytes, of a sequence's count */
	};
};

/* Integers about the task or the moment of an event, of which contexts are made. */
enum wisp_fact {
	WISP_FACT_PID,
	WISP_FACT_TID,
	WISP_FACT_PPID,
	WISP_FACT_VPID,
	WISP_FACT_VTID,
	WISP_FACT_VPPID,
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
	/* Of the thread that WISP_STEP_THREAD named, or 0. All but the first are in its namespace.
	 */
	WISP_FACT_THREAD_PID,
	WISP_FACT_THREAD_VTID,
	WISP_FACT_THREAD_VPID,
	WISP_FACT_THREAD_PID_NS,
	WISP_FACT_COUNTER, /* plus the number of one of the CPU's counters; not in the module */
	WISP_FACT_COUNT = WISP_FACT_COUNTER + 32,
};

/* What BPF gives for those of the facts that are 0 or 1, where it cannot tell. */
#define WISP_FACT_UNKNOWN 2

/* One run of a program. Whatever the host does not set starts as zero. */
struct wisp_fetch {
	const u8 *raw;
	u32 raw_size;
	bool withheld; /* only constants may be recorded; the host must also fail every read */
	bool failed;   /* a read for the current field has failed */
	bool unmarked; /* a field has failed, and neither a mark nor a count of faults says so */
	u8 faults;     /* how many fields have failed */
	u64 value;
	u64 length;
	const u8 *limit; /* for a program that varies: where the room for its output ends */
	void *host;	 /* for the functions at the end of this file */
};

/* What the verifier learns about a program. */
struct wisp_fetch_needs {
	u32 input;  /* a shorter raw record must not be given to it */
	u32 output; /* exact, unless `varies` */
	bool varies;
};

/* Extends the integer in the low @size bytes of @word, whatever is above them. */
static __always_inline s64 wisp_extend(u64 word, u32 size, bool is_signed)
{
	u32 unused_bits = (64U - 8 * size) % 64;

	word <<= unused_bits;
	return is_signed ? (s64)word >> unused_bits : (s64)(word >> unused_bits);
}

#ifndef __bpf__

/* The last of the @count steps, and no other, must be WISP_STEP_END. */
int wisp_fetch_verify(const struct wisp_step *steps, u32 count, struct wisp_fetch_needs *needs);

static __always_inline u64 wisp_fetch_word(const u8 *raw, u32 from)
{
	u64 word;

	__builtin_memcpy(&word, raw + from, sizeof(word));
	return word;
}

/* Runs the moves that start at *@step, which are all that most programs have. */
static __always_inline u8 *wisp_fetch_moves(const struct wisp_step **steps, const u8 *raw, u8 *out)
{
	const struct wisp_step *step = *steps;

	for (; step->kind == WISP_STEP_MOVE; step++) {
		u64 word = (wisp_fetch_word(raw, step->from) + step->add) & step->mask;

		__builtin_memcpy(out, &word, sizeof(word));
		out += step->size;
	}
	*steps = step;
	return out;
}

/* Returns where the output ends, or NULL if it would pass the limit. */
u8 *wisp_fetch_run(struct wisp_fetch *fetch, const struct wisp_step *steps, u8 *out);

/* Whoever runs programs provides these. None may sleep or fault. */
u64 wisp_host_fact(struct wisp_fetch *fetch, enum wisp_fact fact);
void wisp_host_procname(struct wisp_fetch *fetch, u8 *to);
/* Stores at most WISP_STACK_MAX frames, unaligned, and returns their number. */
u32 wisp_host_stack(struct wisp_fetch *fetch, bool user, u8 *to);
void wisp_host_note_code(struct wisp_fetch *fetch, u64 address);
bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address, u32 size);
/* Like strncpy_from_user(): the string's length, @size if it goes on, or less than zero. */
long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address, u32 size);
/* Prints the 4 or 16 bytes of an IP address, in at most 46 bytes with the NUL. */
void wisp_host_show_ip(char *to, const void *address, bool version6);

#endif

#endif
