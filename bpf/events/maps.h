/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The maps of bpf/events.h, and the ways into them. The daemon makes them all, in their sizes. */
#ifndef WISP_BPF_EVENTS_MAPS_H
#define WISP_BPF_EVENTS_MAPS_H

#include "bpf/events.h"
#include "bpf/kernel.h"

#define WISP_HOST_LIMIT WISP_STRING_SIZE /* for bpf/fetch.h */

const volatile struct events_settings settings SEC(".rodata.settings");

MAP(shared_memory, ARRAY, u32, struct events_shared, 1, BPF_F_MMAPABLE);
MAP(slots, ARRAY, u32, struct events_slot, 0, BPF_F_MMAPABLE);
MAP(areas, ARRAY, u32, u64, 0, BPF_F_MMAPABLE);
MAP(notes, LRU_HASH, struct thread_key, struct call_note, 0, 0);
MAP(hints, ARRAY, u32, struct wisp_hints, 0, 0);
MAP(timers, ARRAY, u32, struct wisp_timers, 1, 0);
MAP(samples, PERF_EVENT_ARRAY, u32, u32, 0, 0);
MAP(kprobe_runs, PERCPU_ARRAY, u32, u64, 1, 0);
MAP(answer, ARRAY, u32, struct kprobe_answer, 1, BPF_F_MMAPABLE);

/* Carries the number of a CPU that has filled a batch, or found a gap. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} bell SEC(".maps");

/* What a form of a program can do, beyond moves and screens. */
enum ability {
	READS_MEMORY = 1,
	READS_RECORD = 2, /* a tracepoint's strings and arrays, and the ids of its threads */
	DOES_ALL = 4,
	FULL = READS_MEMORY | READS_RECORD | DOES_ALL,
	COUNTS = 8, /* and records nothing */
};

/* Defines the forms of a program, which call @name(context, abilities). */
#define PROGRAM(section, name, plain)                       \
	MAP(name##_upgrade, PROG_ARRAY, u32, u32, 1, 0);    \
	SEC(section) int name##_full(void *context)         \
	{                                                   \
		return name(context, FULL);                 \
	}                                                   \
	SEC(section) int name##_counting(void *context)     \
	{                                                   \
		return name(context, FULL | COUNTS);        \
	}                                                   \
	SEC(section) int name##_plain(void *context)        \
	{                                                   \
		bpf_tail_call(context, &name##_upgrade, 0); \
		return name(context, plain);                \
	}

static __always_inline struct events_shared *shared_state(void)
{
	return array_item(shared_memory, 0);
}

static __always_inline const void *image_at(const struct events_shared *shared, u64 offset)
{
	return &shared->images[offset % (2 * EVENTS_IMAGE_SIZE)];
}

static __always_inline const struct image_directory *directory(const struct events_shared *shared)
{
	return image_at(shared, READ_ONCE(shared->directory_at));
}

/* clang would drop the mask where it can prove the bound, and the verifier cannot. */
static __always_inline u64 word_of(u64 tid)
{
	barrier_var(tid);
	return tid % WISP_TIDS_MAX / 64;
}

static __always_inline bool has_thread(const u64 *set, u64 tid)
{
	return set[word_of(tid)] >> tid % 64 & 1;
}

/* Most calls change nothing, and so write to no line that other CPUs read. */
static __always_inline void set_thread(u64 *set, u64 tid, bool member)
{
	u64 *word = &set[word_of(tid)], bit = 1ULL << tid % 64;

	if (member && !(*word & bit))
		__sync_fetch_and_or(word, bit);
	else if (!member && *word & bit)
		__sync_fetch_and_and(word, ~bit);
}

/* __builtin_memcpy() would copy it byte by byte. */
static __always_inline void copy_name(void *to, const char *name)
{
	((u64 *)to)[0] = ((const u64 *)name)[0];
	((u64 *)to)[1] = ((const u64 *)name)[1];
}

#endif
