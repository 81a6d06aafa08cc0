/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The files that programs and daemons share. There is no socket between them, so neither can
 * block the other.
 *
 *   /dev/shm/wisp-TAG-UID/	a folder for each user; TAG stands for WISP_HOME
 *	page			the user's generation number, made by whoever comes first
 *	rules			what this user's daemon wants; all users read root's
 *	ring-DAEMON-SERIAL-KIND	this user's rings for one channel of the daemon with that uid,
 *				made by the first to write, found by the daemon through inotify
 *
 * Zeroed memory is a valid start for each, so making one needs no lock. A daemon publishes its
 * rules and then bumps the generation of each user that it serves.
 */
#ifndef WISP_CORE_SHM_H
#define WISP_CORE_SHM_H

#include "core/hash.h"
#include "core/timers.h"

#define WISP_SHM_VERSION 6 /* part of TAG, so that each version has its own files */
#define WISP_SHM_ROOT "/dev/shm"
#define WISP_SHM_PATH_MAX 96
#define WISP_SHM_ALIGN 65536 /* the largest page size */

/* `wisp record` leaves room in the environment, for ust/inherited.c to write in. */
#define WISP_SECCOMP_VARIABLE "WISP_SECCOMP"
#define WISP_SECCOMP_BLANK "................................................"

/* ELF sections. This one shows that a static program has the library, and not only probes. */
#define WISP_LIBRARY_SECTION "wisp_library"
#define WISP_VERSION_SECTION "wisp_shm_version" /* one byte, so that a mismatch can be reported */

#define WISP_SLOTS 128 /* channels that one daemon can publish */

enum wisp_daemon {
	WISP_OWN_DAEMON,
	WISP_ROOT_DAEMON,
	WISP_DAEMONS
};

/*
 * Event descriptions, appended without waiting: copy one into `heap`, then compare-and-swap the
 * first empty entry of `index`, whose number is the event's id. A writer that dies in between
 * only wastes space. An entry is the description's hash above its offset in the registry.
 */
#define WISP_REGISTRY_EVENTS 32768
#define WISP_REGISTRY_HEAP (4 << 20)

struct wisp_registry {
	u64 heap_used;
	u64 index[WISP_REGISTRY_EVENTS];
	u8 heap[WISP_REGISTRY_HEAP];
};

/*
 * Events that reached no ring, and the errno that says why. A writer widens the times, which are on
 * the channel's clock, and then counts. The daemon takes the count and then the times, leaving 0.
 */
struct wisp_slot_losses {
	u64 lost;
	u64 not_first; /* inverted, so that it too only grows */
	u64 last;
	u32 error;
	u32 unused;
	/* The programs that have had a probe refused for being outside the channel's cgroup. */
	u64 outsiders;
};

/* Such a program's bit, by its name as in /proc/PID/comm. Its forks have the same. */
static inline u64 wisp_outsider_bit(const char *name)
{
	return 1ULL << wisp_hash(name, strcspn(name, "\n")) % 64;
}

/* Whoever maps it holds a shared flock, so an exiting daemon knows whether it may remove it. */
struct wisp_page {
	u32 generation;		       /* never 0 once it is in use */
	u32 rules_error[WISP_DAEMONS]; /* an errno that kept some program from their rules */
	struct wisp_slot_losses losses[WISP_DAEMONS][WISP_SLOTS] __aligned(WISP_CACHE_LINE);
	/* Each event that a program reached while a session ran, to check rules' spelling by. */
	struct wisp_registry seen __aligned(WISP_CACHE_LINE);
};

#define WISP_PAGE_BACKED offsetof(struct wisp_page, seen.index) /* has memory from the start */

static inline void wisp_generation_bump(u32 *generation)
{
	while (!__atomic_add_fetch(generation, 1, __ATOMIC_SEQ_CST))
		;
}

/*
 * The rules are a latch, like a ring's marks: the daemon fills the copy that `sequence` does not
 * pick, then increments it. So a daemon that is frozen half-way blocks no reader.
 */
#define WISP_RULES_BYTES (2 << 20)

struct wisp_shm_channel {
	u64 serial;	       /* rises with each use or freeing of the slot, across daemons too */
	u64 scope;	       /* if not 0, only for programs that have it in WISP_SCOPE */
	u64 block_ns;	       /* how long a program that allows blocking waits for room */
	u64 contexts : 62;     /* a mask of enum wisp_context_number */
	u64 counts : 1;	       /* its rings hold cells (core/tally.h) */
	u64 run_time_only : 1; /* only wisp_probe_define()'s; uprobes record the rest */
	s64 monotonic_offset;  /* of the daemon's time namespace */
	struct wisp_geometry geometry;
	u32 cycles;	  /* whether the clock is the cycle counter */
	u32 first_rule;	  /* an offset in `heap` */
	u32 rule_count;	  /* 0 while the session is stopped */
	u32 family;	  /* an offset in `heap` */
	u32 family_count; /* if not 0, only for those members and their descendants */
	u32 cgroup;    /* if not 0, a path in `heap`: only for programs in that group or under it */
	u32 cgroup_ns; /* in which the path holds. Programs in others are left to uprobes. */
};

/* A process, by its pid in its own namespace. */
struct wisp_member {
	u32 pid_namespace; /* its inode */
	u32 pid;
};

/* Followed by its pattern and then its exclusions, as strings. */
struct wisp_rule {
	u32 filter; /* an offset in `heap`, or 0 */
	u16 exclusion_count;
	u8 level_min;
	u8 level_max;
	u32 tally; /* likewise, if it counts */
};

#define WISP_KEYS_MAX 8
#define WISP_PROGRAM_KEY_MAX 384 /* bytes in all of a program's keys; texts are cut to fit */
#define WISP_NO_SOURCE 0xfe
#define WISP_NO_CONTEXT 0xff

/*
 * Followed by the source of each number and then of each key: the name of a field, and a byte for
 * events that lack it. That is the number of a context, or one of the two above.
 */
struct wisp_shm_tally {
	struct wisp_tally tally;
	u64 since;
	u64 key_count;
};

struct wisp_rule_set {
	struct wisp_shm_channel channels[WISP_SLOTS];
	u8 heap[WISP_RULES_BYTES];
	u64 end; /* 0, so that a string read during a rewrite still ends */
};

struct wisp_rules {
	u64 sequence;
	u32 daemon_pid;
	u32 unused;
	struct wisp_rule_set copies[2];
};

/*
 * Writers that have rseq use one ring for each CPU. For writers without, there are several
 * for each CPU, and a writer claims one for the length of a record.
 */
enum wisp_ring_kind {
	WISP_RINGS_RSEQ,
	WISP_RINGS_CLAIMED,
	WISP_RING_KINDS
};

#define WISP_CLAIMED_RINGS 512
#define WISP_CLAIMED_LEVELS_MIN 8

static inline struct wisp_geometry wisp_geometry_for(const struct wisp_shm_channel *channel,
						     enum wisp_ring_kind kind)
{
	struct wisp_geometry shape = channel->geometry;

	if (kind == WISP_RINGS_CLAIMED)
		shape.levels = max(WISP_CLAIMED_RINGS / shape.cpus, WISP_CLAIMED_LEVELS_MIN);
	return shape;
}

/* A claim: the inode of the writer's pid namespace, above its thread id. */
static inline u64 wisp_ring_owner(u32 pid_namespace, u32 tid)
{
	return (u64)pid_namespace << 32 | tid;
}

/*
 * Wakes one of the daemon's threads. That thread sets `listening`, looks at its rings once more,
 * and waits on `rung` as a futex. Only the daemon clears the flag: a writer killed while ringing
 * must not silence the others.
 */
struct wisp_doorbell {
	u32 listening;
	u32 rung;
} __aligned(WISP_CACHE_LINE);

/* Each group of CPUs has a doorbell for each of these. No writer rings one for a single event. */
enum wisp_bell {
	WISP_BELL_BATCH, /* a batch is full */
	WISP_BELL_PAGES, /* the head has moved on, in a ring that lacks some of its memory */
	WISP_BELLS
};

/* The start of a ring file. The rings follow at wisp_rings_offset(). */
struct wisp_ring_file {
	struct wisp_doorbell doorbells[WISP_BELLS][WISP_GROUPS_MAX];
	u8 group_of[WISP_CPUS_MAX];	 /* the daemon fills it in before it first listens */
	u32 silent_writers;		 /* some cannot ring, so the daemon must poll */
	u64 in_use[WISP_RINGS_MAX / 64]; /* the other rings may have no memory yet */
	struct wisp_registry registry;
	struct wisp_timers timers; /* if the channel counts */
};

#define WISP_RING_FILE_HEAD round_up(sizeof(struct wisp_ring_file), WISP_SHM_ALIGN)
#define WISP_HUGE_PAGE (2ULL << 20)

/* Rings that can fill a huge page have their data start on one. */
static inline u64 wisp_rings_offset(const struct wisp_geometry *shape)
{
	u64 controls = wisp_data_offset(shape, 0);

	if (wisp_data_size(shape) < WISP_HUGE_PAGE)
		return WISP_RING_FILE_HEAD;
	return round_up(WISP_RING_FILE_HEAD + controls, WISP_HUGE_PAGE) - controls;
}

static inline u64 wisp_ring_file_size(const struct wisp_geometry *shape)
{
	/* The page at the end absorbs a copy that runs too far because the head was corrupted. */
	return round_up(wisp_rings_offset(shape) + wisp_rings_size(shape) + WISP_RING_ALIGN,
			WISP_SHM_ALIGN);
}

/* Names. These are async-signal-safe, and each returns the new end of the string. */
static inline char *wisp_put_string(char *end, const char *string)
{
	while ((*end = *string++))
		end++;
	return end;
}

static inline char *wisp_put_number(char *end, u64 number, u32 base)
{
	char digits[21] = {}, *first = digits + sizeof(digits) - 1;

	do
		*--first = "0123456789abcdef"[number % base];
	while (number /= base);
	return wisp_put_string(end, first);
}

static inline u64 wisp_take_number(const char **text)
{
	u64 number = 0;

	for (*text += strspn(*text, " \t\n"); **text >= '0' && **text <= '9'; ++*text)
		number = number * 10 + (**text - '0');
	return number;
}

#define WISP_TIME_OFFSETS "/proc/self/timens_offsets"
#define WISP_TIME_OFFSETS_BYTES 128

/* In nanoseconds. That file starts with "monotonic SECONDS NANOSECONDS". */
static inline s64 wisp_monotonic_offset(const char *offsets)
{
	const char *at = offsets + strcspn(offsets, "0123456789");
	s64 second = at > offsets && at[-1] == '-' ? -1000000000 : 1000000000;
	u64 seconds = wisp_take_number(&at);

	return seconds * second + wisp_take_number(&at);
}

/* Slashes, and "." between them, do not count. */
static inline u64 wisp_tag_add(u64 tag, const char *path)
{
	while (*path) {
		size_t length = strcspn(path, "/");

		if (length && !(length == 1 && *path == '.'))
			tag = tag * 31 + wisp_hash(path, length);
		path += length + (path[length] == '/');
	}
	return tag;
}

/* @home is WISP_HOME or NULL. If it is relative, it starts at @working_folder. */
static inline u64 wisp_tag(const char *home, const char *working_folder)
{
	if (!home || !*home)
		return WISP_SHM_VERSION;
	return wisp_tag_add(wisp_tag_add(WISP_SHM_VERSION, *home == '/' ? "" : working_folder),
			    home);
}

static inline char *wisp_put_folder_prefix(char *end, u64 tag)
{
	return wisp_put_string(wisp_put_number(wisp_put_string(end, "wisp-"), tag, 16), "-");
}

static inline char *wisp_put_folder(char *end, u64 tag, u32 uid)
{
	end = wisp_put_folder_prefix(wisp_put_string(end, WISP_SHM_ROOT "/"), tag);
	return wisp_put_number(end, uid, 10);
}

/* Others may pass through root's, to its rules and its socket. */
static inline u32 wisp_folder_mode(u32 uid)
{
	return uid ? 0700 : 0711;
}

static inline char *wisp_put_ring_name(char *end, u32 daemon_uid, u64 serial, u32 kind)
{
	end = wisp_put_number(wisp_put_string(end, "ring-"), daemon_uid, 10);
	end = wisp_put_number(wisp_put_string(end, "-"), serial, 10);
	return wisp_put_number(wisp_put_string(end, "-"), kind, 10);
}

#endif
