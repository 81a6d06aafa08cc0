// SPDX-License-Identifier: MIT
/* The verifier takes milliseconds for each program, so a channel loads only those that it needs. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/guard.h"
#include "consumerd/capture/bpf_file.h"
#include "consumerd/source/kernel/bpf/backend.h"

static const u8 object_file[] __aligned(8) = {
#include "bpf/events.bpf.h"
};

static const char *const program_names[EVENTS_PROGRAMS] = {
	[PROGRAM_CALL_ENTRY] = "call_entry",
	[PROGRAM_CALL_EXIT] = "call_exit",
	[PROGRAM_NEW_TASK] = "new_task",
	[PROGRAM_CGROUP_MOVE] = "cgroup_move",
	[PROGRAM_FOLLOW] = "follow_thread",
	[PROGRAM_TRACEPOINT] = "tracepoint",
	[PROGRAM_WITNESS_OF_TASK] = "witness_of_task",
	[PROGRAM_WITNESS_OF_ANY] = "witness_of_any",
	[PROGRAM_KPROBE] = "probe",
	[PROGRAM_ASK_KPROBE] = "ask_kprobe",
};

static const char *const map_names[EVENTS_MAPS] = {
	[MAP_SHARED_MEMORY] = "shared_memory",
	[MAP_SLOTS] = "slots",
	[MAP_AREAS] = "areas",
	[MAP_SAMPLES] = "samples",
	[MAP_KPROBE_RUNS] = "kprobe_runs",
	[MAP_ANSWER] = "answer",
	[MAP_BELL] = "bell",
	[MAP_HINTS] = "hints",
	[MAP_TIMERS] = "timers",
	[MAP_NOTES] = "notes",
};

static const char *name_of(u32 program)
{
	return program_names[program] ?: strchr(direct_records[program].tracepoint, ':') + 1;
}

struct bpf_object *programs_open(const char *types)
{
	return bpf_file_open(object_file, sizeof(object_file), types);
}

static struct bpf_program *find_form(const struct bpf_channel *channel,
				     const struct bpf_object *object, u32 number, bool full)
{
	const char *form = channel->settings.counts ? "counting" : full ? "full" : "plain";
	autofree char *name = string_printf("%s_%s", name_of(number), form);

	return bpf_object__find_program_by_name(object, name) ?:
		       bpf_object__find_program_by_name(object, name_of(number));
}

static struct bpf_map *find_upgrade(const struct bpf_object *object, u32 number)
{
	autofree char *name = string_printf("%s_upgrade", name_of(number));

	return bpf_object__find_map_by_name(object, name);
}

static int load(const struct bpf_channel *channel, struct bpf_object *object, u32 wanted, u32 full)
{
	int error =
		bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.settings"),
					   &channel->settings, sizeof(channel->settings));

	for (u32 i = 0; !error && i < EVENTS_MAPS; i++) {
		struct bpf_map *map = bpf_object__find_map_by_name(object, map_names[i]);

		error = channel->maps[i].fd < 0 ? bpf_map__set_autocreate(map, false) :
						  bpf_map__reuse_fd(map, channel->maps[i].fd);
	}
	for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));)
		bpf_program__set_autoload(each, false);
	for (u32 i = 0; i < EVENTS_PROGRAMS; i++)
		if (wanted >> i & 1)
			bpf_program__set_autoload(find_form(channel, object, i, full >> i & 1),
						  true);
	return error ?: bpf_object__load(object);
}

static int install(struct bpf_channel *channel, const struct bpf_object *object, u32 number,
		   bool full)
{
	const struct bpf_program *program = find_form(channel, object, number, full);
	struct loaded_program *loaded = &channel->programs[number];

	if (!loaded->program) {
		loaded->program = program;
		loaded->upgrade = full ? NULL : find_upgrade(object, number);
		return 0;
	}
	if (bpf_map_update_elem(bpf_map__fd(loaded->upgrade), &(u32){ 0 },
				&(int){ bpf_program__fd(program) }, BPF_ANY))
		return fail_errno("cannot replace '%s'", name_of(number));
	loaded->upgrade = NULL;
	return 0;
}

int programs_load(struct bpf_channel *channel, u32 wanted, u32 full)
{
	struct bpf_object *object;
	int error;

	full |= channel->settings.counts ? ~0U : 1U << PROGRAM_KPROBE;
	for (u32 i = 0; i < EVENTS_PROGRAMS; i++)
		if (channel->programs[i].program &&
		    !(channel->programs[i].upgrade && full >> i & 1))
			wanted &= ~(1U << i);
	error = wanted >> PROGRAM_CALL_ENTRY & 1 ? maps_add_notes(channel) : 0;
	if (error || !wanted)
		return error;
	object = programs_open(bpf_kernel_facts()->types);
	error = object ? load(channel, object, wanted, full) : -errno;
	if (error) {
		bpf_object__close(object);
		return fail(-ENODEV, "the kernel refuses wisp's BPF programs: %s",
			    strerror(-error));
	}
	*vector_add(&channel->objects) = object;
	GUARD(&channel->lock);
	for (u32 i = 0; !error && i < EVENTS_PROGRAMS; i++)
		if (wanted >> i & 1)
			error = install(channel, object, i, full >> i & 1);
	return error;
}

void programs_free(struct bpf_channel *channel)
{
	for (u32 i = 0; i < EVENTS_PROGRAMS; i++)
		cleanup_close(&channel->programs[i].link);
	vector_for_each(object, &channel->objects)
		bpf_object__close(*object);
	free(channel->objects.items);
}

int program_attach(struct bpf_channel *channel, enum events_program number)
{
	struct loaded_program *loaded = &channel->programs[number];

	if (loaded->link < 0)
		loaded->link = bpf_raw_tracepoint_open(NULL, bpf_program__fd(loaded->program));
	return loaded->link < 0 ? fail_errno("cannot attach '%s'", name_of(number)) : 0;
}

int program_run(const struct bpf_channel *channel, enum events_program number, u64 first,
		u64 second)
{
	u64 arguments[] = { first, second };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	if (bpf_prog_test_run_opts(bpf_program__fd(channel->programs[number].program), &run))
		return fail_errno("cannot run '%s'", name_of(number));
	return run.retval;
}
