// SPDX-License-Identifier: MIT
/*
 * perf's records: samples of a tracepoint, a kprobe and system calls, and sideband records. Their
 * framing is the kernel's word, so it is made sound here. Covers:
 * consumerd/source/kernel/perf/sample consumerd/capture/sideband consumerd/capture/tasks
 * consumerd/capture/evlist_read consumerd/capture/perf_ring
 */
#include <unistd.h>

#include "consumerd/drain/drain.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/perf/backend.h"
#include "consumerd/source/kernel/recipe.h"
#include "tests/fuzz/fuzz.h"

#define RING_SIZE 4096
#define RECORD_MIN 32

static struct perf_link *perf;
static struct target target;
static struct buffer unwritten;
static struct evlist_cpu ring_cpu;
static struct link_cpu cpu;
static struct kernel_evsel events[WISP_SITE_KPROBE + 1];
static u32 *ids;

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

static struct bound_recipe make_binding(void)
{
	static const char *const names[] = { "pid", "ppid", "procname", "interrupt",
					     "callstack_kernel" };
	autofree kernel_fields contexts = {};
	autoevent struct kernel_event event = {};
	struct bound_recipe binding;
	struct context context;

	kernel_integer_add(&event.fields, "number", offsetof(struct wisp_raw_syscall, number),
			   WISP_S32);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		require(!context_parse(names[i], &context) &&
			!kernel_context_add(&contexts, &context));
	binding.recipe = recipe_make(&event, 0, &contexts, NULL, NULL);
	require(!wisp_recipe_verify(binding.recipe, binding.recipe->size, &binding.needs));
	return binding;
}

static void take_sideband(struct evlist *evlist, const struct perf_event_header *record)
{
	tasks_take(&target.tasks, record);
}

/* An event of each kind, whose id is that kind. */
static __attribute__((constructor)) void open_link(void)
{
	struct bound_recipe binding = make_binding();

	perf_reader_open(&target.reader, &target.tasks, false);
	ids = zalloc(WISP_TIDS_MAX * sizeof(*ids));
	perf = zalloc(sizeof(*perf));
	perf->link.buffer = &unwritten;
	perf->target = &target;
	perf->cpus = &cpu;
	perf->first_word = sizeof(u64);
	perf->evlist = (struct evlist){ .take_other = take_sideband,
					.target = &target,
					.cpus = &ring_cpu };
	ring_cpu = (struct evlist_cpu){ evlist_queue(-1), &perf->evlist };
	ring_cpu.queue.group = target.reader.groups;
	for (u32 kind = 0; kind < ARRAY_SIZE(events); kind++) {
		events[kind] = (struct kernel_evsel){
			{ .take = kernel_sample_take }, .link = perf, { .kind = kind }, binding
		};
		if (kind != WISP_SITE_SYSCALL_LATE)
			*vector_add(&ring_cpu.fds) =
				(struct perf_fd){ kind, -1, &events[kind].evsel };
		if (kind <= WISP_SITE_SYSCALL_EXIT)
			*vector_add(&perf->calls[kind][0]) = binding;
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
	ring_cpu.ring = (struct perf_ring){ &ring.control, RING_SIZE, .tail = position,
					    .unwrapped = joined };
	ring_cpu.queue.begin(&ring_cpu.queue);
	ring_cpu.queue.take(&ring_cpu.queue, PERF_NEVER - 1);
	ring_cpu.queue.end(&ring_cpu.queue);
}

void fuzz(struct cursor input)
{
	u8 options = cursor_get(&input, u8);

	for (u32 kind = 0; kind < ARRAY_SIZE(events); kind++)
		events[kind].evsel.attributes.sample_type =
			PERF_SAMPLE_RAW | (options & 1 ? PERF_SAMPLE_CALLCHAIN : 0) |
			(kind == WISP_SITE_TRACEPOINT ? PERF_SAMPLE_PERIOD : 0);
	target.pid = options & 2 ? getpid() : 0;
	perf->local_ids = perf->global_ids = options & 4 ? ids : NULL;
	tasks_init(&target.tasks, &target.spec);
	for (u64 position = RING_SIZE - RECORD_MIN; input.left;) {
		struct cursor start = input;
		u16 size = cursor_get(&start, struct perf_event_header).size % (RING_SIZE / 2);
		autofree struct perf_event_header *record = NULL;

		size = max(round_up(size, sizeof(u64)), RECORD_MIN);
		record = take_bytes(&input, size);
		record->size = size;
		take_record(record, position);
		position += size;
	}
	tasks_free(&target.tasks);
	map_free(&perf->renumbered.entered);
}
