// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "common/base/guard.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/tracefs/perf.h"
#include "consumerd/capture/bpf_file.h"
#include "consumerd/source/kernel/perf/tracepoint_bpf.h"
#include "consumerd/source/kernel/perf/pidns_bpf.h"

#define KEPT_MAX 4096

static const u8 object_file[] __aligned(8) = {
#include "bpf/pidns.bpf.h"
};

struct pidns_hook {
	u64 tracepoint;
	int fd;
};

struct pidns_bpf {
	struct bpf_object *object;
	VECTOR(struct pidns_hook) hooks;
	pthread_mutex_t lock;
	struct pidns_ids kept[KEPT_MAX]; /* under that lock, by the low bits of the id */
};

struct pidns_bpf *pidns_bpf_load(u32 cpus)
{
	struct bpf_object *object = bpf_file_load(object_file, sizeof(object_file), cpus);
	struct pidns_bpf *ids = object ? zalloc(sizeof(*ids)) : NULL;

	if (ids)
		ids->object = object;
	return ids;
}

void pidns_bpf_free(struct pidns_bpf *ids)
{
	if (!ids)
		return;
	vector_for_each(hook, &ids->hooks)
		perf_close_later(hook->fd);
	bpf_object__close(ids->object);
	free(ids->hooks.items);
	free(ids);
}

void pidns_bpf_output_to(struct pidns_bpf *ids, u32 cpu, int fd)
{
	bpf_map_update_elem(bpf_object__find_map_fd_by_name(ids->object, "outputs"), &cpu, &fd,
			    BPF_ANY);
}

void pidns_bpf_attach(struct pidns_bpf *ids, const struct wisp_place *place)
{
	bool fork = string_is(place->name, "sched:sched_process_fork");
	int program = bpf_program__fd(
		bpf_object__find_program_by_name(ids->object, fork ? "on_new_task" : "on_current"));
	int fd;

	vector_for_each(hook, &ids->hooks)
		if (hook->tracepoint == place->number)
			return;
	fd = fork ? bpf_raw_tracepoint_open("task_newtask", program) :
		    tracepoint_bpf_attach(program, place->number, place->name);
	if (fd >= 0)
		*vector_add(&ids->hooks) = (struct pidns_hook){ place->number, fd };
}

void pidns_bpf_keep(struct pidns_bpf *ids, struct pidns_ids found)
{
	GUARD(&ids->lock);

	ids->kept[found.tid % KEPT_MAX] = found;
}

bool pidns_bpf_take(struct pidns_bpf *ids, u32 tid, u32 overflows, struct pidns_ids *found)
{
	struct pidns_ids *kept = &ids->kept[tid % KEPT_MAX];
	GUARD(&ids->lock);

	if (kept->tid != tid || kept->overflows != overflows)
		return false;
	*found = *kept;
	*kept = (struct pidns_ids){};
	return true;
}
