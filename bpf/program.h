/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What every BPF program starts with: the helpers, its licence, and short forms for maps. */
#ifndef WISP_BPF_PROGRAM_H
#define WISP_BPF_PROGRAM_H

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "core/port.h"

char licence[] SEC("license") = "Dual MIT/GPL";

/* What a program at a tracepoint or kprobe returns. Anything else hides the hit from perf. */
#define KEEP_SAMPLE 1

/* The daemon sets the number of entries where it is 0 here. */
#define MAP(name, kind, key, value, entries, flags) \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_##kind);  \
		__uint(key_size, sizeof(key));      \
		__uint(value_size, sizeof(value));  \
		__uint(max_entries, entries);       \
		__uint(map_flags, flags);           \
	} name SEC(".maps")

#define array_item(map, index) bpf_map_lookup_elem(&map, &(u32){ index })

/*
 * Calls @step(&@state) until it returns nonzero. The verifier checks the step once, as it does a
 * global function, and not for each turn. What the step keeps must be in a map.
 */
#define REPEAT_MAX (1 << 23)
#define repeat(step, state) bpf_loop(REPEAT_MAX, step, &state, 0)

/* min(), in assembly: clang may test one register and use a copy, which the verifier refuses. */
#define at_most(value, max)                                                              \
	({                                                                               \
		u64 bounded = (value);                                                   \
		asm volatile("if %0 <= %1 goto +1\n%0 = %1" : "+r"(bounded) : "i"(max)); \
		bounded;                                                                 \
	})

#endif
