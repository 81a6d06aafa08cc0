/* SPDX-License-Identifier: MIT */
/*
 * Looks up in the kernel's BTF the members that bpf/uprobe.bpf.c reads, to learn what no BPF helper
 * gives: whether a user could debug a task, and a task's ids in an outer pid namespace. The program
 * has no BTF relocations of its own, so that it still loads on a kernel without BTF.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_LAYOUT_H
#define WISP_CONSUMERD_SOURCE_UPROBE_LAYOUT_H

#include "bpf/uprobe.h"

/* `known` says whether it succeeded. */
void layout_read(struct task_layout *layout);

#endif
