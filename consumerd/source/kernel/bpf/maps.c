// SPDX-License-Identifier: MIT
/* Makes a channel's maps, which outlast each of the objects that its programs are loaded from. */
#include <bpf/bpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/source/kernel/bpf/backend.h"

static u64 slot_size(const struct bpf_channel *channel)
{
	return round_up(offsetof(struct events_slot, ring) +
				wisp_control_size(&channel->settings.shape),
			WISP_CACHE_LINE);
}

static u64 area_stride(const struct bpf_channel *channel)
{
	const struct events_settings *settings = &channel->settings;

	/* Nor can the verifier know that a cell's sub-buffer starts on a boundary. */
	return round_up(settings->area_size + EVENTS_AREA_SLACK +
				settings->counts * wisp_subbuf_size(&settings->shape),
			getpagesize());
}

struct events_slot *maps_slot(const struct bpf_channel *channel, u32 cpu, u32 level)
{
	return (void *)((u8 *)channel->maps[MAP_SLOTS].memory +
			(cpu * WISP_LEVELS + level) * slot_size(channel));
}

static int make(struct loaded_map *map, enum bpf_map_type type, u64 value_size, u32 entries)
{
	bool is_mapped = type == BPF_MAP_TYPE_ARRAY;
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = is_mapped ? BPF_F_MMAPABLE : 0);

	map->size = value_size * entries;
	map->fd = bpf_map_create(type, "wisp", value_size ? sizeof(u32) : 0, value_size, entries,
				 &options);
	if (map->fd < 0 && errno == ENOMEM)
		return fail(-ENOMEM,
			    "try a smaller --subbuf-size: the kernel refuses '%s' of rings",
			    show_size(map->size).text);
	if (map->fd < 0)
		return fail(-ENODEV, "BPF is not allowed: %m");
	if (!is_mapped)
		return 0;
	map->memory = mmap(NULL, map->size, PROT_READ | PROT_WRITE, MAP_SHARED, map->fd, 0);
	if (map->memory != MAP_FAILED)
		return 0;
	map->memory = NULL;
	return fail_errno("cannot map the kernel's rings");
}

static void lay_out_slots(struct bpf_channel *channel)
{
	const struct wisp_geometry *shape = &channel->settings.shape;

	for (u32 cpu = 0; cpu < channel->cpus; cpu++) {
		for (u32 level = 0, data_at = 0; level < WISP_LEVELS; level++) {
			struct event_hit *hit = &maps_slot(channel, cpu, level)->hit;
			u32 size = wisp_subbufs_held(shape, level) << shape->subbuf_shift;

			hit->number = cpu * WISP_LEVELS + level;
			hit->data_at = data_at;
			hit->data_mask = size - 1;
			data_at += size;
		}
	}
}

static int make_rings(struct bpf_channel *channel)
{
	struct events_settings *settings = &channel->settings;
	u64 size = settings->sampled ? 0 : wisp_module_cpu_memory(&settings->shape);
	struct loaded_map *maps = channel->maps;
	int error;

	if (size + EVENTS_AREA_SLACK + wisp_subbuf_size(&settings->shape) >= EVENTS_AREA_MAX)
		return fail(-EOPNOTSUPP, "rings of '%s' for a CPU are over BPF's limit of %s",
			    show_size(size).text, show_size(EVENTS_AREA_MAX).text);
	settings->area_size = size;
	/* The kernel backs a map whole, and a virtual machine may allow for many more CPUs. */
	cpu_set_for_each(cpu, &topology()->present)
		channel->cpus = cpu + 1;
	error = make(&maps[MAP_SLOTS], BPF_MAP_TYPE_ARRAY, slot_size(channel), channel->cpus * WISP_LEVELS) ?:
			make(&maps[MAP_AREAS], BPF_MAP_TYPE_ARRAY, area_stride(channel),
			     size ? channel->cpus : 1);
	if (!error && settings->counts)
		error = make(&maps[MAP_HINTS], BPF_MAP_TYPE_ARRAY, sizeof(struct wisp_hints), channel->cpus * WISP_LEVELS) ?:
				make(&maps[MAP_TIMERS], BPF_MAP_TYPE_ARRAY,
				     sizeof(struct wisp_timers), 1);
	if (!error)
		lay_out_slots(channel);
	return error;
}

int maps_open(struct bpf_channel *channel)
{
	struct loaded_map *maps = channel->maps;
	int error;

	for (u32 i = 0; i < EVENTS_MAPS; i++)
		maps[i].fd = -1;
	error = make(&maps[MAP_ANSWER], BPF_MAP_TYPE_ARRAY, sizeof(struct kprobe_answer), 1);
	error = error ?: make(&maps[MAP_KPROBE_RUNS], BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(u64), 1);
	error = error ?:
			make(&maps[MAP_SAMPLES], BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(u32),
			     topology()->cpus);
	error = error ?: make(&maps[MAP_BELL], BPF_MAP_TYPE_RINGBUF, 0, getpagesize());
	error = error ?: bpf_ring_map(&channel->bell, maps[MAP_BELL].fd, getpagesize());
	error = error ?:
			make(&maps[MAP_SHARED_MEMORY], BPF_MAP_TYPE_ARRAY,
			     sizeof(struct events_shared), 1);
	channel->shared = maps[MAP_SHARED_MEMORY].memory;
	return error ?: make_rings(channel);
}

int maps_add_notes(struct bpf_channel *channel)
{
	int *fd = &channel->maps[MAP_NOTES].fd;

	if (*fd < 0)
		*fd = bpf_map_create(BPF_MAP_TYPE_LRU_HASH, "wisp", sizeof(struct thread_key),
				     sizeof(struct call_note), EVENTS_NOTES_MAX, NULL);
	return *fd < 0 ? fail_errno("cannot make a BPF map") : 0;
}

void maps_close(struct bpf_channel *channel)
{
	bpf_ring_unmap(&channel->bell);
	for (struct loaded_map *map = channel->maps; map < channel->maps + EVENTS_MAPS; map++) {
		if (map->memory)
			munmap(map->memory, map->size);
		cleanup_close(&map->fd);
	}
}

void maps_locate_ring(struct buffer *buffer, u32 ring, struct ring_reader *reader)
{
	const struct bpf_channel *channel =
		container_of(buffer->spec.data, struct bpf_channel, minor_gaps);
	u32 cpu = ring % channel->cpus;
	struct events_slot *slot = maps_slot(channel, cpu, ring / channel->cpus);

	reader->ring = &slot->ring;
	reader->data = (u8 *)channel->maps[MAP_AREAS].memory + cpu * area_stride(channel) +
		       slot->hit.data_at;
	reader->data_size = slot->hit.data_mask + 1;
}

void maps_wait_for_programs(const struct bpf_channel *channel)
{
	smp_mb(); /* Pairs with the exchange in try_claim(). */
	for (u32 cpu = 0; cpu < channel->cpus; cpu++)
		for (u32 level = 0; level < WISP_LEVELS; level++)
			while (smp_load_acquire(&maps_slot(channel, cpu, level)->hit.claim))
				sched_yield();
}
