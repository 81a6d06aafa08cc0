// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/tracefs/perf.h"
#include "consumerd/source/kernel/perf/hook.h"
#include "consumerd/source/kernel/perf/ids.h"

#define NOTICES_MAX 4096

static const u8 object_file[] __aligned(8) = {
#include "bpf/ids.bpf.h"
};

struct hook {
	u64 tracepoint;
	int fd;
};

struct ids {
	struct bpf_object *object;
	VECTOR(struct hook) hooks;
	struct ids_notice notices[NOTICES_MAX]; /* by the low bits of the id */
};

struct ids *ids_load(u32 cpus)
{
	struct bpf_object *object = hook_load(object_file, sizeof(object_file), cpus);
	struct ids *ids = object ? zalloc(sizeof(*ids)) : NULL;

	if (ids)
		ids->object = object;
	return ids;
}

void ids_free(struct ids *ids)
{
	if (!ids)
		return;
	vector_for_each(hook, &ids->hooks)
		perf_close_later(hook->fd);
	bpf_object__close(ids->object);
	free(ids->hooks.items);
	free(ids);
}

void ids_output_to(struct ids *ids, u32 cpu, int fd)
{
	bpf_map_update_elem(bpf_object__find_map_fd_by_name(ids->object, "outputs"), &cpu, &fd,
			    BPF_ANY);
}

void ids_attach(struct ids *ids, const struct wisp_place *place)
{
	bool fork = string_is(place->name, "sched:sched_process_fork");
	int program = bpf_program__fd(
		bpf_object__find_program_by_name(ids->object, fork ? "on_new_task" : "on_current"));
	int fd;

	vector_for_each(hook, &ids->hooks)
		if (hook->tracepoint == place->number)
			return;
	fd = fork ? bpf_raw_tracepoint_open("task_newtask", program) :
		    hook_attach(program, place->number, place->name);
	if (fd >= 0)
		*vector_add(&ids->hooks) = (struct hook){ place->number, fd };
}

void ids_keep(struct ids *ids, struct ids_notice notice)
{
	ids->notices[notice.tid % NOTICES_MAX] = notice;
}

bool ids_take(struct ids *ids, u32 tid, u32 overflows, struct ids_notice *notice)
{
	struct ids_notice *kept = &ids->notices[tid % NOTICES_MAX];

	if (kept->tid != tid || kept->overflows != overflows)
		return false;
	*notice = *kept;
	*kept = (struct ids_notice){};
	return true;
}
