/* SPDX-License-Identifier: MIT */
/*
 * Where the running kernel keeps what no BPF helper tells: whether a member of `tracing` could
 * debug a task, and a task's ids in an outer pid namespace. The BPF program has no relocations of
 * its own, so that it still loads on a kernel without BTF.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_LAYOUT_H
#define WISP_CONSUMERD_SOURCE_UPROBE_LAYOUT_H

#include "bpf/uprobe.h"

/* `known` says whether it succeeded. */
void layout_read(struct task_layout *layout);

#endif
