// SPDX-License-Identifier: MIT
/*
 * `memory`: bytes allocated, mapped and never freed, by stack and by running script function.
 * Mappings come from the C library's events, or from system calls if the trace has none of those.
 *
 * realloc, munmap and the like are recorded when they return. By then, another thread may have been
 * recorded as getting the addresses that they released. So an allocation of memory that seems to be
 * in use counts as an early release, and the late event must not free it from its new owner.
 */
#include <sys/mman.h>

#include "analyze/model/calls.h"
#include "analyze/model/files.h"
#include "analyze/report.h"
#include "common/base/ranges.h"

#define ALLOCATIONS "*libc:{malloc,calloc,realloc,memalign,posix_memalign}"
#define RETURNS "*libc:{free,realloc,munmap,mremap,shmdt,brk}"
#define PAGE_MASK 4095ULL

enum {
	UNFREED,
};

#define MAPPING_FIELDS "length|len|new_len", "flags", "addr", "old_length|old_len", "ptr"
enum {
	LENGTH,
	FLAGS,
	OLD_ADDRESS,
	OLD_LENGTH,
	RESULT,
};

struct allocation_site {
	const struct stack *stack;
	const struct traced_function *function;
};

struct memory_usage {
	u64 total; /* `allocated` plus `mapped`, for ranking */
	u64 allocated;
	u64 mapped;
	u64 calls;
	u64 unfreed; /* by programs that have ended; conclude() adds the rest */
	u64 unknown; /* like `unfreed`, but the trace may lack the free */
	struct allocation_site place;
};

/* One process's allocations at one site between two holes: all known, or all unknown. */
struct batch {
	struct memory_usage *usage;
	u64 since;
	u64 live;
	bool is_mapped;
};

struct heap_block {
	u64 size;
	struct batch *batch;
	const struct thread *early_owner; /* set if it was allocated while it seemed in use */
};

struct program_memory {
	const struct process *process;
	struct map batches;
	struct map blocks;
	struct ranges mappings;
	struct ranges unmapped_early;
	u64 heap_end; /* what the brk system call last returned */
	u64 heap_moved;
	bool has_library_events;
};

/* An mmap, or an mremap from the old range. */
struct mmap_request {
	u64 address;
	u64 size;
	struct allocation_site place;
	bool replaces; /* it may overwrite an existing mapping */
	u64 old_address;
	u64 old_size;
};

struct memory {
	struct report_run run;
	struct call_tracker calls;
	struct map usages; /* by place */
	struct map spaces; /* by process */
	struct program_memory *latest;
	struct map requests; /* each thread's system call */
	const char *unseen;  /* the first allocator that the helper could not interpose */
	size_t classes_seen;
	bool sees_frees;
	bool sees_unmaps;
};

#define USAGE_CELLS(usage, has_heap)                                                             \
	SIZE_CELL("allocated_bytes", "ALLOCATED", (has_heap) ? (usage)->allocated : NO_NUMBER),  \
		SIZE_CELL("mapped_bytes", "MAPPED", (usage)->mapped),                            \
		SIZE_CELL("unfreed_bytes", (has_heap) ? "NEVER FREED" : "STILL MAPPED",          \
			  (usage)->unfreed || !(usage)->unknown ? (usage)->unfreed : NO_NUMBER), \
		SIZE_CELL("unknown_bytes", "FATE UNKNOWN", (usage)->unknown ?: NO_NUMBER),       \
		COUNT_CELL("calls", "CALLS", (usage)->calls)

static struct program_memory *space_of(struct memory *memory, const struct hit *hit)
{
	struct process *process = hit->thread->process;

	if (!memory->latest || memory->latest->process != process) {
		memory->latest = map_get(&memory->spaces, process, struct program_memory);
		memory->latest->process = process;
	}
	return memory->latest;
}

static struct allocation_site place_of(struct memory *memory, const struct hit *hit)
{
	const struct call_stack *calls = calls_of(&memory->calls, hit->thread);
	size_t depth = calls ? calls->calls.count : 0;

	return (struct allocation_site){ stack_of(hit->analysis, hit->event, hit->thread),
					 depth ? calls->calls.items[depth - 1].script : NULL };
}

static struct batch *charge(struct memory *memory, const struct hit *hit,
			    struct allocation_site place, u64 size, bool is_mapped)
{
	u64 clear_since = memory->run.holes->last_hole_end;
	u64 key[] = { (uintptr_t)place.stack, (uintptr_t)place.function, is_mapped,
		      hit->time < clear_since ? ~0ULL : clear_since };
	struct batch *batch = map_get(&space_of(memory, hit)->batches, key, struct batch);

	if (!batch->usage) {
		*batch = (struct batch){ pool_map_get(hit->pool, &memory->usages, place,
						      struct memory_usage),
					 hit->time, .is_mapped = is_mapped };
		batch->usage->place = place;
	}
	*(is_mapped ? &batch->usage->mapped : &batch->usage->allocated) += size;
	batch->usage->calls++;
	batch->live += size;
	return batch;
}

static void credit(void *batch, u64 size)
{
	((struct batch *)batch)->live -= size;
}

static bool is_hole_free(const struct memory *memory, const struct program_memory *space,
			 const struct batch *batch)
{
	return no_hole_on_host(memory->run.holes, space->process->leader->host, batch->since);
}

/* Returns the block's batch, or NULL if there was none. */
static const struct batch *release(struct program_memory *space, u64 address)
{
	struct heap_block *block = map_look(&space->blocks, address);
	struct batch *batch = block ? block->batch : NULL;

	space->has_library_events = true;
	if (!block)
		return NULL;
	credit(batch, block->size);
	map_remove(&space->blocks, block);
	return batch;
}

static void release_late(struct program_memory *space, u64 address, const struct thread *thread)
{
	struct heap_block *block = map_look(&space->blocks, address);

	if (block && block->early_owner && block->early_owner != thread)
		block->early_owner = NULL;
	else
		release(space, address);
}

static void on_allocation(void *memory, const struct hit *hit)
{
	struct program_memory *space = space_of(memory, hit);
	u64 address = hit_integer(hit, 0),
	    size = hit_integer(hit, 1) * (hit->fields[2] ? hit_integer(hit, 2) : 1);
	const struct batch *former;

	/* A realloc that fails leaves the old block alone. */
	if (hit->fields[3] && (address || !size))
		release_late(space, hit_integer(hit, 3), hit->thread);
	former = release(space, address);
	if (address && hit->in_scope)
		*map_get(&space->blocks, address, struct heap_block) = (struct heap_block){
			size, charge(memory, hit, place_of(memory, hit), size, false),
			former && is_hole_free(memory, space, former) ? hit->thread : NULL
		};
}

static void on_free(void *memory, const struct hit *hit)
{
	release(space_of(memory, hit), hit_integer(hit, 0));
}

static u64 whole_pages(u64 size)
{
	return (size + PAGE_MASK) & ~PAGE_MASK;
}

/* Unmaps a range, except for parts that were already released early and mapped again. */
static void unmap(struct program_memory *space, u64 start, u64 size)
{
	u64 end = start + whole_pages(size);

	while (start < end) {
		const struct range *early = ranges_find(&space->unmapped_early, start, end - start);
		u64 limit = early ? max(early->start, start) : end;
		u64 next = early ? min(early->end, end) : end;

		ranges_remove(&space->mappings, start, limit - start, credit);
		ranges_remove(&space->unmapped_early, start, next - start, NULL);
		start = next;
	}
}

static void note_early(const struct memory *memory, struct program_memory *space, u64 start,
		       u64 size)
{
	const struct range *old;

	while ((old = ranges_find(&space->mappings, start, size))) {
		u64 from = max(old->start, start);
		u64 length =
			min(max(whole_pages(old->end), old->end) - from, size - (from - start));

		if (is_hole_free(memory, space, old->value))
			ranges_add(&space->unmapped_early, from, length, NULL);
		ranges_remove(&space->mappings, from, length, credit);
	}
}

static void map(struct memory *memory, const struct hit *hit, const struct mmap_request *request)
{
	struct program_memory *space = space_of(memory, hit);
	u64 size = whole_pages(request->size);

	if (error_name(request->address))
		return;
	unmap(space, request->old_address, request->old_size);
	if (!request->replaces)
		note_early(memory, space, request->address, size);
	ranges_remove(&space->mappings, request->address, size, credit);
	if (hit->in_scope)
		ranges_add(&space->mappings, request->address, request->size,
			   charge(memory, hit, request->place, request->size, true));
}

/* An mmap or an mremap, from the C library's event or from the system call's entry. */
static struct mmap_request request_of(struct memory *memory, const struct hit *hit)
{
	struct mmap_request request = { hit_integer(hit, RESULT), hit_integer(hit, LENGTH),
					place_of(memory, hit) };
	u64 flags = hit_integer(hit, FLAGS);

	if (!hit->fields[OLD_LENGTH]) {
		request.replaces = !hit->fields[FLAGS] || flags & MAP_FIXED;
		return request;
	}
	request.replaces = flags & MREMAP_FIXED;
	request.old_address = hit_integer(hit, OLD_ADDRESS);
	request.old_size = flags & MREMAP_DONTUNMAP ? 0 : hit_integer(hit, OLD_LENGTH);
	return request;
}

static void on_mapping(void *memory, const struct hit *hit)
{
	struct mmap_request request = request_of(memory, hit);

	space_of(memory, hit)->has_library_events = true;
	map(memory, hit, &request);
}

static void on_munmap(void *memory, const struct hit *hit)
{
	if (!hit_integer(hit, 2))
		unmap(space_of(memory, hit), hit_integer(hit, 0), hit_integer(hit, 1));
}

static void on_shmdt(void *memory, const struct hit *hit)
{
	struct program_memory *space = space_of(memory, hit);
	const struct range *segment = ranges_find(&space->mappings, hit_integer(hit, 0), 1);

	if (segment && !hit_integer(hit, 1))
		unmap(space, segment->start, segment->end - segment->start);
}

static void move_heap_end(struct memory *memory, const struct hit *hit, u64 old_end, u64 end)
{
	struct ranges *mappings = &space_of(memory, hit)->mappings;

	if (end < old_end)
		ranges_remove(mappings, end, old_end - end, credit);
	else if (end > old_end && hit->in_scope)
		ranges_add(mappings, old_end, end - old_end,
			   charge(memory, hit, place_of(memory, hit), end - old_end, true));
}

static void on_brk(void *memory, const struct hit *hit)
{
	move_heap_end(memory, hit, hit_integer(hit, 0), hit_integer(hit, 1));
}

/* brk returns only the new end of the heap, so the first call has no known size. */
static void on_brk_exit(void *memory, const struct hit *hit)
{
	struct program_memory *space = space_of(memory, hit);

	if (space->heap_end && !space->has_library_events &&
	    no_hole_on_host(((struct memory *)memory)->run.holes, hit->host, space->heap_moved))
		move_heap_end(memory, hit, space->heap_end, hit_integer(hit, 0));
	space->heap_end = hit_integer(hit, 0);
	space->heap_moved = hit->time;
}

static void on_mapping_entry(void *state, const struct hit *hit)
{
	struct memory *memory = state;

	*pool_map_get(hit->pool, &memory->requests, hit->thread, struct mmap_request) =
		request_of(memory, hit);
}

static void on_mapping_exit(void *state, const struct hit *hit)
{
	struct memory *memory = state;
	struct mmap_request *request = map_look(&memory->requests, hit->thread);

	if (!request || !hit->thread->call_time || space_of(memory, hit)->has_library_events)
		return;
	request->address = hit_integer(hit, 0);
	/* The system call munmap counts at its entry, so it is never late. */
	request->replaces = true;
	map(memory, hit, request);
}

static void on_unseen_allocator(void *state, const struct hit *hit)
{
	struct memory *memory = state;

	memory->unseen = memory->unseen ?: hit_name(hit, 0);
}

static void free_space(void *object)
{
	struct program_memory *space = object;

	map_free(&space->batches);
	map_free(&space->blocks);
	ranges_free(&space->mappings);
	ranges_free(&space->unmapped_early);
}

/* A class is declared at its first event, so a missing class may only mean no such calls. */
static void look_for_frees(struct memory *memory)
{
	const struct analysis *analysis = memory->run.analysis;

	if (memory->classes_seen == analysis->trace->classes.count)
		return;
	memory->classes_seen = analysis->trace->classes.count;
	memory->sees_frees = analysis_covers_event(analysis, "libc:free") ||
			     trace_find_class(analysis->trace, "*libc:free");
	memory->sees_unmaps = analysis_covers_event(analysis, "libc:munmap") ||
			      trace_find_class(analysis->trace, "syscall_entry_munmap");
}

/* Adds what is live to the usages of @sums. */
static void count_unfreed(struct memory *memory, const struct program_memory *space,
			  struct map *sums)
{
	look_for_frees(memory);
	map_for_each(struct batch, batch, &space->batches) {
		struct memory_usage *sum = map_get(sums, batch->usage->place, struct memory_usage);

		if (is_hole_free(memory, space, batch) &&
		    (batch->is_mapped ? memory->sees_unmaps : memory->sees_frees))
			sum->unfreed += batch->live;
		else
			sum->unknown += batch->live;
	}
}

/* At an exec or exit, the remaining memory counts as never freed. */
static void on_end_of_program(void *state, const struct hit *hit)
{
	struct memory *memory = state;
	struct program_memory *space = map_look(&memory->spaces, hit->thread->process);

	if (!space || (hit->thread->exiting && hit->thread->process->living))
		return;
	count_unfreed(memory, space, &memory->usages);
	free_space(space);
	map_remove(&memory->spaces, space);
	memory->latest = NULL;
}

static int start(void *state)
{
	struct memory *memory = state;
	struct analysis *analysis = memory->run.analysis;
	bool by_library = trace_find_class(analysis->trace, "libc:*");

	pool_own_map(&analysis->pool, &memory->spaces, free_space);
	calls_listen(&memory->calls, analysis);
	memory->run.holes = hole_index_new(
		analysis, by_library ? RETURNS : RETURNS " " CALLS("*", "munmap,mremap,brk"),
		NEED_EVERY_HIT);
	if (!by_library)
		analysis_listen(
			analysis, memory,
			HANDLE_ALL(CALLS("entry", "mmap,mremap"), on_mapping_entry, MAPPING_FIELDS),
			HANDLE_ALL(CALLS("exit", "mmap,mremap"), on_mapping_exit, "ret"),
			HANDLE_ALL(CALLS("exit", "brk"), on_brk_exit, "ret"),
			HANDLE_ALL(CALLS("entry", "munmap"), on_munmap, "addr", "len"));
	return 0;
}

static void add_usage(struct memory_usage *sum, const struct memory_usage *usage)
{
	sum->place = usage->place;
	sum->allocated += usage->allocated;
	sum->mapped += usage->mapped;
	sum->calls += usage->calls;
	sum->total = sum->allocated + sum->mapped;
	sum->unfreed += usage->unfreed;
	sum->unknown += usage->unknown;
}

static void emit_flame(struct memory *memory, struct answer *answer, const struct map *usages)
{
	bool unfreed = memory->run.values[UNFREED];
	autoflame struct flame flame = { unfreed ? "Bytes never freed" :
						   "Bytes allocated and mapped",
					 FLAME_BYTES };

	map_for_each(struct memory_usage, usage, usages) {
		if (usage->place.function)
			frames_add(&flame.frames, usage->place.function->name, FRAME_THREAD);
		stack_frames(memory->run.analysis, usage->place.stack, &flame.frames);
		flame_add(&flame, unfreed ? usage->unfreed : usage->total);
	}
	answer_flame(answer, &flame);
}

static void emit_places(struct memory *memory, struct answer *answer, const struct map *by_function,
			const struct map *by_stack, bool has_heap)
{
	size_t order = memory->run.values[UNFREED] ? offsetof(struct memory_usage, unfreed) :
						     offsetof(struct memory_usage, total);

	answer_table(answer, "functions", "By script function", TABLE_RANKED | TABLE_SPARSE);
	ranked_for_each(struct memory_usage, usage, map_rank(by_function, order))
		answer_row(answer, USAGE_CELLS(usage, has_heap),
			   TEXT_CELL("name", "FUNCTION", usage->place.function->name),
			   TEXT_CELL("file", "FILE", usage->place.function->file));
	answer_table(answer, "stacks", "By stack", TABLE_RANKED | TABLE_SPARSE);
	ranked_for_each(struct memory_usage, usage, map_rank(by_stack, order))
		answer_row(answer, USAGE_CELLS(usage, has_heap),
			   STACK_CELL("STACK", &memory->run, usage->place.stack));
}

/* Without allocator events, a remaining mapping does not show whether its blocks were freed. */
static void emit_finding(struct answer *answer, const struct memory_usage *all, bool has_heap)
{
	autotext struct text unfreed = {};

	if (all->unfreed || !all->unknown)
		text_printf(&unfreed, "; %s%s %s", all->unknown ? "at least " : "",
			    show_size(all->unfreed).text,
			    has_heap ? "was never freed" : "stayed mapped");
	if (has_heap)
		answer_finding(answer, "%s was allocated and %s mapped%s.",
			       show_size(all->allocated).text, show_size(all->mapped).text,
			       text_string(&unfreed));
	else
		answer_finding(answer,
			       "%s was mapped%s. The trace has no allocations; 'wisp record --for "
			       "memory -- COMMAND' records them.",
			       show_size(all->mapped).text, text_string(&unfreed));
	if (all->unknown)
		answer_finding(answer, "The trace does not show whether %s was given back.",
			       show_size(all->unknown).text);
}

static void conclude(void *state, struct answer *answer)
{
	struct memory *memory = state;
	const struct analysis *analysis = memory->run.analysis;
	bool has_heap = trace_find_class(analysis->trace, ALLOCATIONS) ||
			(trace_find_class(analysis->trace, "libc:*") &&
			 analysis_covers_event(analysis, "libc:malloc"));
	automap struct map usages = {}, by_function = {}, by_stack = {};
	struct memory_usage all = {};

	map_for_each_ranked(struct memory_usage, usage, &memory->usages, calls)
		add_usage(map_get(&usages, usage->place, struct memory_usage), usage);
	map_for_each(struct program_memory, space, &memory->spaces)
		count_unfreed(memory, space, &usages);
	map_for_each_ranked(struct memory_usage, usage, &usages, calls) {
		add_usage(&all, usage);
		add_usage(map_get(&by_stack, usage->place.stack, struct memory_usage), usage);
		if (usage->place.function)
			add_usage(map_get(&by_function, usage->place.function, struct memory_usage),
				  usage);
	}
	emit_finding(answer, &all, has_heap);
	if (memory->unseen)
		answer_warning(answer,
			       "'%s' has an allocator that could not be recorded: its blocks "
			       "are missing here, but for the mappings that hold them.",
			       memory->unseen);
	answer_count(answer, "allocated_bytes", has_heap ? all.allocated : NO_NUMBER);
	answer_count(answer, "mapped_bytes", all.mapped);
	answer_count(answer, "unfreed_bytes",
		     has_heap && (all.unfreed || !all.unknown) ? all.unfreed : NO_NUMBER);
	answer_count(answer, "unknown_bytes", all.unknown);
	emit_flame(memory, answer, &usages);
	emit_places(memory, answer, &by_function, &by_stack, has_heap);
}

TABLE_ROW(report, memory) = {
	.name = "memory",
	.summary = "Bytes allocated, mapped and never freed, by stack and script function.",
	/* No PHP probes: they fire only in a mode that has no JIT and recurses in C. */
	.record = WORDS("--with", "malloc", "-e", "usdt::python:function__*", PROCESS_RECORD),
	.record_running = WORDS("--syscall=mmap,munmap,mremap,brk", "-e", "usdt::php:function__*"),
	.stacks = WORDS("libc:*", "mmap", "munmap", "mremap", "brk"),
	.needs = { "libc:malloc libc:mmap libc:unseen_allocator syscall_exit_mmap " ALLOCATIONS },
	.condition = "of a dynamically linked program that calls malloc",
	.parameters = { [UNFREED] = { "unfreed", NULL, "rank and draw by what was never freed" } },
	.graph = GRAPH_FLAME,
	.size = sizeof(struct memory),
	.handlers = HANDLERS(
		HANDLE_ALL(ALLOCATIONS, on_allocation, "ptr|out_ptr", "size", "nmemb", "in_ptr"),
		HANDLE_ALL("*libc:free", on_free, "ptr"),
		HANDLE_ALL("libc:{mmap,shmat,mremap}", on_mapping, MAPPING_FIELDS),
		HANDLE_ALL("libc:shmdt", on_shmdt, "addr", "ret"),
		HANDLE_ALL("libc:brk", on_brk, "old_end", "end"),
		HANDLE_ALL("libc:unseen_allocator", on_unseen_allocator, "path"),
		HANDLE_ALL("libc:munmap", on_munmap, "addr", "length", "ret"),
		HANDLE_ALL("sched_process_exec sched_process_exit", on_end_of_program)),
	.start = start,
	.conclude = conclude,
};
