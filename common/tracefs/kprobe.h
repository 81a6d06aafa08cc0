/* SPDX-License-Identifier: MIT */
/* kprobes and kretprobes as events. Their raw record is struct wisp_raw_kprobe. */
#ifndef WISP_COMMON_TRACEFS_KPROBE_H
#define WISP_COMMON_TRACEFS_KPROBE_H

#include "common/model/probe.h"
#include "common/tracefs/event.h"
#include "common/tracefs/kallsyms.h"

typedef VECTOR(const char *) symbol_names;

/* The functions that @pattern matches, in order and once each. Names are borrowed from @table. */
void kprobe_expand(const struct kallsyms *table, const char *pattern, symbol_names *names);

/* @symbol, a name or an address, replaces the probe's pattern. Always free @event afterwards. */
int kprobe_describe(const struct probe *probe, const char *symbol, struct kernel_event *event);

/* Sets the error line to why the kernel answered a probe at @place with @error, and returns it. */
int kprobe_explain(const struct wisp_place *place, int error);

#endif
