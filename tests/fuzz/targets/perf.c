// SPDX-License-Identifier: MIT
/*
 * perf's records: samples of a tracepoint, a kprobe and system calls with their user copies, and
 * news of tasks and mappings. Their framing is the kernel's word, so it is made sound here. Covers:
 * consumerd/source/kernel/perf/sample consumerd/source/kernel/perf/tasks
 * consumerd/capture/processes consumerd/capture/perf_ring
 */
#include <unistd.h>

#include "consumerd/drain/drain.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/perf/link.h"
#include "consumerd/source/kernel/recipe.h"
#include "tests/fuzz/fuzz.h"

#define RING_SIZE 4096
#define RECORD_MIN 32

static struct perf_link *perf;
static struct channel channel;
static struct buffer unwritten = { .channel = &channel };
static struct perf_cpu cpu;
static struct tap taps[WISP_SITE_KPROBE + 1];

__typeof__(buffer_write) __wrap_buffer_write;
__typeof__(buffer_lose) __wrap_buffer_lose;
__typeof__(buffer_lose_between) __wrap_buffer_lose_between;
__typeof__(drain_note_gap_between) __wrap_drain_note_gap_between;
__typeof__(session_note) __wrap_session_note;

void __wrap_buffer_write(struct buffer *buffer, u32 ring, u16 id, u64 time, const void *bytes,
			 u32 size)
{
	require(size <= WISP_OUTPUT_MAX);
}

void __wrap_buffer_lose(struct buffer *buffer, u32 ring, u64 count)
{
}

void __wrap_buffer_lose_between(struct buffer *buffer, u32 ring, u64 count, u64 begin, u64 end)
{
}

void __wrap_drain_note_gap_between(struct buffer *buffer, u32 ring, u64 begin, u64 end)
{
}

void __wrap_session_note(struct session *session, const char *format, ...)
{
}

static struct binding make_binding(void)
{
	static const char *const names[] = { "pid", "ppid", "procname", "interrupt",
					     "callstack_kernel" };
	autofree kernel_fields contexts = {};
	autoevent struct kernel_event event = {};
	struct kernel_field *list =
		kernel_field_add(&event.fields, "list", KERNEL_SEQUENCE_OF(WISP_STRINGS));
	struct binding binding;

	kernel_step_add(list, WISP_STEP_LOAD, offsetof(struct wisp_raw_syscall, arguments), 0);
	kernel_step_add(list, WISP_STEP_READ_STRINGS, 0, sizeof(u64));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		kernel_context_add(&contexts, names[i]);
	binding.recipe = recipe_make(&event, 0, &contexts, NULL, NULL);
	require(!wisp_recipe_verify(binding.recipe, binding.recipe->size, &binding.needs));
	return binding;
}

/* A tap of each kind, whose id is that kind. */
static __attribute__((constructor)) void open_link(void)
{
	struct binding binding = make_binding();

	perf = zalloc(sizeof(*perf));
	perf->link.buffer = &unwritten;
	perf->cpus = &cpu;
	perf->cpu_count = 1;
	perf->first_word = sizeof(u64);
	cpu.ring_id = ARRAY_SIZE(taps);
	for (u32 kind = 0; kind < ARRAY_SIZE(taps); kind++) {
		taps[kind] = (struct tap){ .place.kind = kind, .binding = binding };
		if (kind != WISP_SITE_SYSCALL_LATE)
			*vector_add(&perf->spouts) =
				(struct spout){ .id = kind, .tap = &taps[kind] };
		if (kind <= WISP_SITE_SYSCALL_EXIT)
			perf->calls[kind][0] = binding;
	}
}

static void take_record(const struct perf_event_header *record, u64 position)
{
	static struct {
		struct perf_event_mmap_page control;
		u8 data[RING_SIZE];
	} ring = { { .data_offset = sizeof(ring.control) } };
	autofree u8 *joined = zalloc(record->size + WISP_FETCH_SLACK);

	for (size_t i = 0; i < record->size; i++)
		ring.data[(position + i) % RING_SIZE] = ((const u8 *)record)[i];
	ring.control.data_head = position + record->size;
	cpu.ring = (struct perf_ring){ .fd = -1,
				       .control = &ring.control,
				       .size = RING_SIZE,
				       .tail = position,
				       .joined = joined };
	samples_drain(perf, false);
}

void fuzz(struct cursor input)
{
	autofree struct processes *processes = zalloc(sizeof(*processes));
	u8 way = cursor_get(&input, u8);

	processes->target = &(struct target){};
	perf->kernel_stacks = way & 1;
	perf->tasks.following = way & 2;
	perf->tasks.namespaced = way & 4;
	perf_clock_start(&perf->clock, false);
	for (u64 position = RING_SIZE - RECORD_MIN; input.left;) {
		struct cursor start = input;
		u16 size = cursor_get(&start, struct perf_event_header).size % (RING_SIZE / 2);
		autofree struct perf_event_header *record = NULL;

		size = max(round_up(size, sizeof(u64)), RECORD_MIN);
		record = take_bytes(&input, size);
		record->size = size;
		take_record(record, position);
		processes_take(processes, record);
		position += size;
	}
	processes_free(processes);
	free(steal(cpu.user_copy));
	cpu.user_copy_tid = 0;
}
