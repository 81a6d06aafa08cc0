// SPDX-License-Identifier: MIT OR GPL-2.0
/* The programs for a channel's kernel events; see events.h. The daemon loads those that it needs.
 */
#include "bpf/events/follow.h"
#include "bpf/events/interrupt.h"
#include "bpf/events/kprobe.h"
#include "bpf/events/sched.h"
#include "bpf/events/syscall.h"
#include "bpf/events/tracepoint.h"
