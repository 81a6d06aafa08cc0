/* SPDX-License-Identifier: MIT */
/* The names that a run-time compiler writes to /tmp/perf-PID.map, as "START SIZE NAME" lines. */
#ifndef WISP_CONSUMERD_CAPTURE_JIT_H
#define WISP_CONSUMERD_CAPTURE_JIT_H

#include "common/base/memory.h"

struct jit;
typedef void jit_visitor(void *data, u64 start, u64 size, const char *name);

/* Anybody can write in /tmp, so only a file of the process's user is read: @owner, or its next. */
struct jit *jit_new(u32 pid, u32 owner);
void jit_free(struct jit *jit);

/* Notes that a stack has @address. Returns whether it is time for jit_resolve(). */
bool jit_want(struct jit *jit, u64 address);

/* Reads what the file has gained, and visits each function that is wanted, once. */
void jit_resolve(struct jit *jit, jit_visitor *visit, void *data);

#endif
