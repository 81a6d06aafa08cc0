/* SPDX-License-Identifier: MIT */
/*
 * A recorder does for a probe's hit or a sample what libwisp does inside a program: it runs the
 * filters that its owner gives it, adds the contexts and writes the event. It owns a buffer. The
 * perf reader's threads may use it at once, each for other CPUs.
 */
#ifndef WISP_CONSUMERD_CAPTURE_RECORDER_H
#define WISP_CONSUMERD_CAPTURE_RECORDER_H

#include "consumerd/capture/stacks.h"
#include "consumerd/drain/buffer.h"
#include "core/context.h"

#define RECORDER_FRAMES_MAX 1024

/* Where and when something happened. It borrows everything. */
struct origin {
	struct sample_context context;
	u32 uid, gid;
	u64 cgroup;
	const char *procname; /* TASK_NAME_SIZE bytes */
	struct stack_copy stack;
	const u64 *kernel_frames;
	u32 kernel_depth;
	struct cursor counts; /* a u64 for each of the channel's counters, if it has them */
};

/* Where an origin has the context, or NULL. Ids are as the daemon sees them, under either name. */
const void *origin_context(const struct origin *origin, int number);

/* A filter with each operand bound to a context or a field. */
struct bound_filter {
	struct wisp_filter *program;
	struct bound_operand {
		int context; /* its number, or -1 for a field */
		u32 index;
		struct ctf_position position;
	} operands[];
};

/* The filters for one event type. An event passes if any of them takes it. Zeroed takes none. */
struct recorder_filters {
	VECTOR(struct origin_count) counts; /* in a counting channel, each with its own filter */
	VECTOR(struct bound_filter *) bound;
	u32 offered;	  /* how many were added, whether or not they can match */
	bool take_all;	  /* one was NULL */
	u64 context_mask; /* the contexts that they read */
};

/*
 * Binds a copy of the rule's result of recorder_filter() to @schema, which must outlive it. A
 * filter that names a field which the schema lacks takes no event. A count that does so fails.
 */
int recorder_filters_add(struct recorder_filters *filters, const struct channel *channel,
			 const struct rule *rule, const struct wisp_filter *program,
			 const struct ctf_schema *schema);
void recorder_filters_free(struct recorder_filters *filters);

struct recorder {
	/* The owner sets these three, if its origins have them. */
	bool has_counters, has_kernel_frames, has_cgroups;
	struct buffer *buffer;
	struct target_watch watch;
	u8 contexts[WISP_ALL_CONTEXTS]; /* their numbers, in the order of a record */
	u32 context_count;
	u64 context_mask;
	u32 pid_namespace; /* the daemon's, by its inode; 0 unless it is for programs' own probes */
	size_t channel_contexts; /* how many the channel had */
};

/*
 * Also starts to watch the target, so call these two outside READER_GUARD. @implied lists the
 * contexts that it has besides the channel's, and ends with NULL. Closing leaves it zeroed.
 */
int recorder_open(struct recorder *recorder, struct channel *channel, const char *folder,
		  const char *const *implied);
void recorder_close(struct recorder *recorder);

/* Fails if the channel has gained contexts since the recorder opened. */
int recorder_check(const struct recorder *recorder);

/* Compiles the rule's filter, which may name only contexts that a recorder knows. */
int recorder_filter(const struct channel *channel, const struct rule *rule,
		    struct wisp_filter **filter);

/* Whether a context or one of these filters reads an origin's `uid` or `gid`. */
bool recorder_needs_owner(const struct recorder *recorder, const struct recorder_filters *filters);

/* Writes or counts the event, as far as @filters let it through. */
void recorder_take(struct recorder *recorder, const struct recorder_filters *filters,
		   const struct origin *origin, u16 id, struct cursor fields);

#endif
