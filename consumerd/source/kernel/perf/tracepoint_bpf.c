// SPDX-License-Identifier: MIT
#include <sched.h>
#include <sys/ioctl.h>

#include "common/base/error.h"
#include "common/tracefs/perf.h"
#include "consumerd/source/kernel/perf/tracepoint_bpf.h"

/* Not on an event that tasks inherit: each of them would wait for a grace period as it exits. */
int tracepoint_bpf_attach(int program, u64 tracepoint, const char *what)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
					      .config = tracepoint,
					      .disabled = 1 };
	int fd = perf_open(&attributes, -1, sched_getcpu(), what), error;

	if (fd < 0 || !ioctl(fd, PERF_EVENT_IOC_SET_BPF, program))
		return fd;
	error = fail_errno("cannot attach a BPF program to %s", what);
	perf_close_later(fd);
	return error;
}
