/* SPDX-License-Identifier: MIT */
/*
 * A channel's copy of bpf/uprobe.bpf.c, loaded, with its ring and maps. Every breakpoint is held by
 * a descriptor, so the kernel takes them all out again however the daemon ends. "Program" here
 * is the BPF program, never the traced one.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_PROGRAM_H
#define WISP_CONSUMERD_SOURCE_UPROBE_PROGRAM_H

#include "bpf/uprobe.h"
#include "common/base/map.h"
#include "common/model/perf_counter.h"
#include "consumerd/capture/bpf_ring.h"
#include "consumerd/source/uprobe/event.h"

typedef VECTOR(int) descriptor_list;

struct breakpoint {
	u64 offset; /* in the file, like the next */
	u64 semaphore;
	u64 cookie;
};

struct uprobe_program {
	struct bpf_object *object; /* NULL until it is open */
	struct bpf_program *code;
	struct bpf_ring ring;
	int ring_fd;
	struct uprobe_shared *shared;
	bool has_multi_links; /* the kernel can attach a file's breakpoints in one go */
	bool counting;
	bool filters;	       /* it runs them */
	struct map code_parts; /* where each is in the shared `code`, by its bytes */
	u32 code_used;
	descriptor_list counters;
	u32 step_count;
	u64 tokens_at_sweep;
};

/* After a failure, the program is as it was. It runs @filters only if the kernel can. */
int uprobe_program_open(struct uprobe_program *program, u32 cpus, u64 ring_size, bool counting,
			bool filters);
void uprobe_program_close(struct uprobe_program *program);

/* If it was opened with @counting: each hit gets this counter's total too. */
int uprobe_program_add_counter(struct uprobe_program *program, const struct perf_counter *counter,
			       u32 cpus);

/* Hands the event's steps and action to the kernel, and gives the cookie for its breakpoint. */
int uprobe_program_add_event(struct uprobe_program *program, u16 id,
			     const struct uprobe_event *event, u64 *cookie);

/* For every process that maps the file, now or later. All or none. Appends to @descriptors. */
int uprobe_program_attach(struct uprobe_program *program, const struct image *image,
			  const struct breakpoint *breakpoints, size_t count,
			  descriptor_list *descriptors);
void uprobe_program_detach(descriptor_list *descriptors);

/* For the perf reader's thread: frees what dead processes have left in its maps, if it is much. */
void uprobe_program_sweep(struct uprobe_program *program);

#endif
