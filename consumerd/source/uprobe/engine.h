/* SPDX-License-Identifier: MIT */
/*
 * An engine is the loaded BPF program and its ring. Everything that it does to other programs
 * hangs on descriptors, so the kernel puts it all back when they close, however the daemon ends.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_ENGINE_H
#define WISP_CONSUMERD_SOURCE_UPROBE_ENGINE_H

#include "bpf/hit.h"
#include "common/model/perf_counter.h"
#include "consumerd/capture/pump.h"

struct breakpoint {
	u64 offset; /* in the file, like the next */
	u64 semaphore;
	u64 cookie;
};

struct engine {
	/* The owner sets this. @rest is what follows the header. */
	void (*take_hit)(struct engine *engine, const struct hit *hit, struct cursor rest);

	struct bpf_object *object; /* NULL until it is open */
	struct bpf_program *program;
	struct ring_buffer *ring;
	int ring_fd;
	struct hit_board *board;
	bool links_many; /* the kernel can attach a file's breakpoints in one go */
	bool counting;
	descriptor_list counters;
	u32 step_count;
	u64 tokens_at_sweep;
	u64 deadline; /* of engine_consume() */
};

/* After a failure, the engine is as it was. */
int engine_open(struct engine *engine, u32 cpus, u64 ring_size, bool counting);
void engine_close(struct engine *engine);

/* For an engine that is counting: each hit gets this counter's total too. */
int engine_add_counter(struct engine *engine, const struct perf_counter *counter, u32 cpus);

/* Returns the number of the first. */
int engine_add_steps(struct engine *engine, const struct hit_step *steps, u32 count);

int engine_set_passage(struct engine *engine, u32 id, const struct hit_passage *passage);

/* For every process that maps the file, now or later. All or none. Appends to @descriptors. */
int engine_attach(struct engine *engine, const struct image *image,
		  const struct breakpoint *breakpoints, size_t count, descriptor_list *descriptors);
void engine_detach(descriptor_list *descriptors);

/* Takes at least the hits that came before the call. */
void engine_consume(struct engine *engine);

#endif
