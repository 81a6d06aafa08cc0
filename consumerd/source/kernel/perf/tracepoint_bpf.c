// SPDX-License-Identifier: MIT
#include <bpf/libbpf.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "common/base/error.h"
#include "common/tracefs/perf.h"
#include "consumerd/source/kernel/perf/tracepoint_bpf.h"

struct bpf_object *tracepoint_bpf_load(const void *file, size_t size, u32 cpus)
{
	struct bpf_object *object;
	struct bpf_map *map;

	libbpf_set_print(NULL);
	object = bpf_object__open_mem(file, size, NULL);
	if (!object)
		return NULL;
	for (map = NULL; (map = bpf_object__next_map(object, map));)
		if (!bpf_map__max_entries(map))
			bpf_map__set_max_entries(map, cpus);
	if (!bpf_object__load(object))
		return object;
	bpf_object__close(object);
	return NULL;
}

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
