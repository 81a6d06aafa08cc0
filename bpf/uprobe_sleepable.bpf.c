// SPDX-License-Identifier: MIT OR GPL-2.0
#define SLEEPABLE 1
#include "bpf/uprobe.bpf.c"
