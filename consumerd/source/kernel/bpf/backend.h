/* SPDX-License-Identifier: MIT */
/*
 * The kernel source's backend that uses BPF. The programs of bpf/events.bpf.c write finished
 * records to rings that the daemon maps, and drains as it does the module's.
 *
 *   backend.c   the backend's operations     maps.c     the maps, and the rings in them
 *   image.c     recipes, laid out for BPF    programs.c loads the programs that are needed
 *   sites.c     attaches them                bell.c     a thread: wake-ups, the clock, missed hits
 *   kernel.c    what BTF says                samples.c  records that need perf's help
 *   screen.c    the usual filters, as tests  types.c    a small BTF, for a quick start
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_BPF_BACKEND_H
#define WISP_CONSUMERD_SOURCE_KERNEL_BPF_BACKEND_H

#include "bpf/events.h"
#include "common/base/map.h"
#include "common/ctf/clock.h"
#include "consumerd/capture/bpf_ring.h"
#include "consumerd/source/kernel/backend.h"

enum events_map {
	MAP_SHARED_MEMORY,
	MAP_SLOTS,
	MAP_AREAS,
	MAP_SAMPLES,
	MAP_KPROBE_RUNS,
	MAP_ANSWER,
	MAP_BELL,
	MAP_HINTS, /* these two, if the channel counts */
	MAP_TIMERS,
	MAP_NOTES, /* once it is needed */
	EVENTS_MAPS
};

/* Those before PROGRAM_NEW_TASK are attached to a tracepoint of their own, while recording. */
enum events_program {
	PROGRAM_DIRECT, /* plus an enum direct_tracepoint */
	PROGRAM_CALL_ENTRY = DIRECT_SITES,
	PROGRAM_CALL_EXIT,
	PROGRAM_NEW_TASK,
	PROGRAM_CGROUP_MOVE,
	PROGRAM_FOLLOW,
	PROGRAM_TRACEPOINT,
	PROGRAM_WITNESS_OF_TASK,
	PROGRAM_WITNESS_OF_ANY,
	PROGRAM_KPROBE,
	PROGRAM_ASK_KPROBE,
	EVENTS_PROGRAMS
};

struct loaded_map {
	int fd;
	void *memory; /* or NULL */
	u64 size;
};

struct loaded_program {
	const struct bpf_program *program; /* the first form that was loaded, or NULL */
	const struct bpf_map *upgrade;	   /* of a plain form that has not been upgraded */
	int link;			   /* or -1 */
	u64 misses;			   /* that the kernel had counted, when last asked */
};

/* A recipe at a place. Tracepoints that are not direct, and kprobes, are reached through perf. */
struct bound_site {
	struct wisp_place place;
	struct wisp_recipe *recipe; /* owned */
	struct wisp_fetch_needs needs;
	enum events_program program;
	int event, link, witness; /* descriptors, or -1 */
	u64 cookie;
	struct kprobe_answer kprobe; /* as last asked */
};

struct bpf_channel {
	struct kernel_link link;
	struct session *session;
	struct events_settings settings;
	u32 cpus; /* that have slots */
	struct loaded_map maps[EVENTS_MAPS];
	struct events_shared *shared;
	VECTOR(struct bpf_object *) objects;

	struct map sites; /* of struct bound_site, by place and id */
	struct wisp_recipe *tracker;
	struct buffer *minor_gaps;   /* from the first start */
	struct bpf_samples *samples; /* or NULL */
	u32 attachments;	     /* ever */
	bool changed;		     /* since the image was built */
	bool running;
	u64 kprobes_asked_at;
	s64 kprobes_unrun; /* hits for which no program ran, and that are accounted for */

	struct wisp_doorbell *doorbells;
	u32 has_quiet_cpus;
	struct bpf_ring bell;
	pthread_t bell_thread;
	int bell_stop;

	pthread_mutex_t lock; /* that thread uses the rest too */
	struct loaded_program programs[EVENTS_PROGRAMS];
	struct clock_instant compared;
	bool drops_are_uncertain; /* some would not have been recorded */
	u64 strays, misses_asked_at;
};

/* kernel.c: the tracepoints that have programs of their own, and the records that those make. */
extern const struct direct_record {
	const char *tracepoint, *type, *members;
} direct_records[DIRECT_SITES];

/* NULL, with the reason, if this kernel cannot serve. */
struct kernel_facts {
	struct events_settings settings; /* those about the kernel */
	bool is_direct[DIRECT_SITES];
	char *types; /* the path of what types_extract() gave, or NULL */
};
const struct kernel_facts *bpf_kernel_facts(void);

/* backend.c: follows the threads that the target has now. Returns how many of them are new. */
int backend_follow_threads(struct bpf_channel *channel);

/* types.c: a file with those of the kernel's structs that @own has too, or less than 0. */
struct btf;
int types_extract(const struct btf *kernel, const struct btf *own);

/* maps.c. Close them whether or not opening succeeds. */
int maps_open(struct bpf_channel *channel);
int maps_add_notes(struct bpf_channel *channel);
void maps_close(struct bpf_channel *channel);
struct events_slot *maps_slot(const struct bpf_channel *channel, u32 cpu, u32 level);
/* The `locate` of a buffer whose `data` is the channel's `minor_gaps`. */
void maps_locate_ring(struct buffer *buffer, u32 ring, struct ring_reader *reader);
/* Returns when no program can still be acting on an earlier state of the shared memory. */
void maps_wait_for_programs(const struct bpf_channel *channel);

/* programs.c. @wanted has a bit for each program, and @full for each that needs its full form. */
int programs_load(struct bpf_channel *channel, u32 wanted, u32 full);
struct bpf_object *programs_open(const char *types);
void programs_free(struct bpf_channel *channel);
int program_attach(struct bpf_channel *channel, enum events_program program);
/* Runs one that the daemon asks questions with, and gives its result. */
int program_run(const struct bpf_channel *channel, enum events_program program, u64 first,
		u64 second);

/* image.c. The first says whether a site needs the full form of its program. */
bool image_needs_full(const struct bpf_channel *channel, const struct bound_site *site);
/* Puts the channel's sites and tracker in the place of the old ones, all at once. */
int image_publish(struct bpf_channel *channel);

/* sites.c. The first gives the site its program, and finds out whether the kernel has it. */
int site_open(struct bound_site *site);
/* Leaves its attachment to another site that needs it, if there is one. */
void site_hand_over(struct bpf_channel *channel, struct bound_site *site);
void site_detach(struct bound_site *site);
/* Loads, publishes, attaches and detaches, until the kernel matches the channel. */
int sites_settle(struct bpf_channel *channel);
void sites_detach(struct bpf_channel *channel);
void sites_count_missed(struct bpf_channel *channel);

/* bell.c */
int bell_start(struct bpf_channel *channel);
void bell_stop(struct bpf_channel *channel);
void bell_count_missed(struct bpf_channel *channel);

/* samples.c. These do nothing for a channel that needs no samples. */
bool samples_needed(const kernel_fields *contexts);
int samples_open(struct bpf_channel *channel, const kernel_fields *contexts);
void samples_close(struct bpf_channel *channel);
void samples_enable(struct bpf_channel *channel, bool on);

#endif
