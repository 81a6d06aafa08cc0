// SPDX-License-Identifier: MIT
/*
 * Bytes allocated, mapped and never freed, by stack and by the script function that was running.
 * Mappings come from the C library's events, or from system calls if the trace has none of those.
 *
 * A call that gives memory back and has a result is recorded when it is over, and by then another
 * thread may have been recorded as getting the same addresses. So what is handed out while it seems
 * to be in use was given back early, and the late event must not take it from its new owner.
 */
#include <sys/mman.h>

#include "analyze/model/calls.h"
#include "analyze/model/files.h"
#include "analyze/model/stack.h"
#include "analyze/report.h"
#include "analyze/tally/ranges.h"

#define ALLOCATIONS "*libc:{malloc,calloc,realloc,memalign,posix_memalign}"
#define PAGE_MASK 4095ULL

enum {
	UNFREED,
};

struct place {
	const struct stack *stack;
	const struct function *function;
};

struct usage {
	u64 total; /* the two below; it ranks */
	u64 allocated;
	u64 mapped;
	u64 calls;
	u64 freed;
	u64 unfreed; /* worked out for the answer */
	struct place place;
};

struct block {
	u64 size;
	struct usage *usage;
	const struct thread *early_owner; /* if it was handed out while it seemed to be in use */
};

struct address_space {
	struct map blocks;
	struct ranges mappings;
	struct ranges unmapped_early;
	u64 heap_end; /* what the brk system call last returned */
	bool has_library_events;
};

/* An mmap, or an mremap of the old run. */
struct request {
	u64 address;
	u64 size;
	struct place place;
	bool replaces; /* whatever is at the address */
	u64 old_address;
	u64 old_size;
};

struct memory {
	struct inquiry inquiry;
	struct calls calls;
	struct map usages;   /* by place */
	struct map spaces;   /* by process */
	struct map requests; /* each thread's system call */
	char *unseen;	     /* the first allocator that the helper could not stand in front of */
};

#define USAGE_COLUMNS                                                                           \
	{ "allocated_bytes", "ALLOCATED", CELL_SIZE }, { "mapped_bytes", "MAPPED", CELL_SIZE }, \
		{ "unfreed_bytes", "NEVER FREED", CELL_SIZE },                                  \
	{                                                                                       \
		"calls", "CALLS", CELL_COUNT                                                    \
	}
#define USAGE_CELLS(usage)                                                 \
	{ (usage)->allocated }, { (usage)->mapped }, { (usage)->unfreed }, \
	{                                                                  \
		(usage)->calls                                             \
	}

static const struct table function_table = {
	"functions",
	"By script function",
	COLUMNS(USAGE_COLUMNS, { "name", "FUNCTION", CELL_TEXT }, { "file", "FILE", CELL_TEXT }),
	.ranked = true,
};

static const struct table stack_table = {
	"stacks",
	"By stack",
	COLUMNS(USAGE_COLUMNS, { "stack", "STACK", CELL_LINES }),
	.ranked = true,
};

static struct address_space *space_of(struct memory *memory, const struct hit *hit)
{
	u64 process = thread_process(hit->thread);

	return map_get(&memory->spaces, process, struct address_space);
}

static struct place place_of(struct memory *memory, const struct hit *hit)
{
	const struct call_stack *calls = calls_of(&memory->calls, hit->thread);
	struct place place = { stack_of(hit->analysis, hit->event, hit->thread) };

	for (size_t depth = calls ? calls->calls.count : 0; depth-- && !place.function;)
		if (calls->calls.items[depth].function->is_script)
			place.function = calls->calls.items[depth].function;
	return place;
}

static struct usage *charge(struct memory *memory, struct place place, u64 allocated, u64 mapped)
{
	struct usage *usage = map_get(&memory->usages, place, struct usage);

	usage->place = place;
	usage->allocated += allocated;
	usage->mapped += mapped;
	usage->calls++;
	return usage;
}

static void credit(void *usage, u64 size)
{
	((struct usage *)usage)->freed += size;
}

/* Returns whether there was a block. */
static bool release(struct address_space *space, u64 address)
{
	struct block *block = map_look(&space->blocks, address);

	space->has_library_events = true;
	if (!block)
		return false;
	credit(block->usage, block->size);
	map_remove(&space->blocks, block);
	return true;
}

static void release_late(struct address_space *space, u64 address, const struct thread *thread)
{
	struct block *block = map_look(&space->blocks, address);

	if (block && block->early_owner && block->early_owner != thread)
		block->early_owner = NULL;
	else
		release(space, address);
}

static void take_allocation(void *memory, const struct hit *hit)
{
	struct address_space *space = space_of(memory, hit);
	u64 address = hit_integer(hit, 0),
	    size = hit_integer(hit, 1) * (hit->fields[2] ? hit_integer(hit, 2) : 1);
	bool is_early;

	/* A realloc that fails leaves the old block alone. */
	if (hit->fields[3] && (address || !size))
		release_late(space, hit_integer(hit, 3), hit->thread);
	is_early = release(space, address);
	if (address && hit->wanted)
		*map_get(&space->blocks, address, struct block) =
			(struct block){ size, charge(memory, place_of(memory, hit), size, 0),
					is_early ? hit->thread : NULL };
}

static void take_free(void *memory, const struct hit *hit)
{
	release(space_of(memory, hit), hit_integer(hit, 0));
}

static u64 whole_pages(u64 size)
{
	return (size + PAGE_MASK) & ~PAGE_MASK;
}

/* What the run's new owner has been recorded as getting stays its own. */
static void unmap(struct address_space *space, u64 start, u64 size)
{
	u64 end = start + whole_pages(size);

	while (start < end) {
		u64 limit = end, next = end;
		const struct range *early;

		while (start < limit &&
		       (early = ranges_find(&space->unmapped_early, start, limit - start))) {
			limit = max(early->start, start);
			next = min(early->end, end);
		}
		ranges_remove(&space->mappings, start, limit - start, credit);
		ranges_remove(&space->unmapped_early, start, next - start, NULL);
		start = next;
	}
}

static void note_early(struct address_space *space, u64 start, u64 size)
{
	const struct range *old;

	while ((old = ranges_find(&space->mappings, start, size))) {
		u64 from = max(old->start, start);
		u64 length =
			min(max(whole_pages(old->end), old->end) - from, size - (from - start));

		ranges_add(&space->unmapped_early, from, length, NULL);
		ranges_remove(&space->mappings, from, length, credit);
	}
}

static void map(struct memory *memory, const struct hit *hit, const struct request *request)
{
	struct address_space *space = space_of(memory, hit);
	u64 size = whole_pages(request->size);

	if (error_name(request->address))
		return;
	unmap(space, request->old_address, request->old_size);
	if (!request->replaces)
		note_early(space, request->address, size);
	ranges_remove(&space->mappings, request->address, size, credit);
	if (hit->wanted)
		ranges_add(&space->mappings, request->address, request->size,
			   charge(memory, request->place, 0, request->size));
}

/* The fields of these two start with the length and the flags, for calls and system calls alike. */
static struct request mmap_request(struct memory *memory, const struct hit *hit)
{
	return (struct request){ .size = hit_integer(hit, 0),
				 .place = place_of(memory, hit),
				 .replaces = !hit->fields[1] || hit_integer(hit, 1) & MAP_FIXED };
}

static struct request mremap_request(struct memory *memory, const struct hit *hit)
{
	u64 flags = hit_integer(hit, 1);

	return (struct request){ .size = hit_integer(hit, 0),
				 .place = place_of(memory, hit),
				 .replaces = flags & MREMAP_FIXED,
				 .old_address = hit_integer(hit, 2),
				 .old_size = flags & MREMAP_DONTUNMAP ? 0 : hit_integer(hit, 3) };
}

static void map_by_call(struct memory *memory, const struct hit *hit, struct request request,
			u64 address)
{
	space_of(memory, hit)->has_library_events = true;
	request.address = address;
	map(memory, hit, &request);
}

static void take_mmap(void *memory, const struct hit *hit)
{
	map_by_call(memory, hit, mmap_request(memory, hit), hit_integer(hit, 2));
}

static void take_mremap(void *memory, const struct hit *hit)
{
	map_by_call(memory, hit, mremap_request(memory, hit), hit_integer(hit, 4));
}

static void take_munmap(void *memory, const struct hit *hit)
{
	if (!hit_integer(hit, 2))
		unmap(space_of(memory, hit), hit_integer(hit, 0), hit_integer(hit, 1));
}

static void take_shmdt(void *memory, const struct hit *hit)
{
	struct address_space *space = space_of(memory, hit);
	const struct range *segment = ranges_find(&space->mappings, hit_integer(hit, 0), 1);

	if (segment && !hit_integer(hit, 1))
		unmap(space, segment->start, segment->end - segment->start);
}

static void move_heap_end(struct memory *memory, const struct hit *hit, u64 old_end, u64 end)
{
	struct ranges *mappings = &space_of(memory, hit)->mappings;

	if (end < old_end)
		ranges_remove(mappings, end, old_end - end, credit);
	else if (end > old_end && hit->wanted)
		ranges_add(mappings, old_end, end - old_end,
			   charge(memory, place_of(memory, hit), 0, end - old_end));
}

static void take_brk(void *memory, const struct hit *hit)
{
	move_heap_end(memory, hit, hit_integer(hit, 0), hit_integer(hit, 1));
}

/* The system call tells only where the heap ends now, so the first one gives no size. */
static void take_brk_exit(void *memory, const struct hit *hit)
{
	struct address_space *space = space_of(memory, hit);

	if (space->heap_end && !space->has_library_events)
		move_heap_end(memory, hit, space->heap_end, hit_integer(hit, 0));
	space->heap_end = hit_integer(hit, 0);
}

static void take_mmap_entry(void *state, const struct hit *hit)
{
	struct memory *memory = state;

	*map_get(&memory->requests, hit->thread, struct request) = mmap_request(memory, hit);
}

static void take_mremap_entry(void *state, const struct hit *hit)
{
	struct memory *memory = state;

	*map_get(&memory->requests, hit->thread, struct request) = mremap_request(memory, hit);
}

static void take_mapping_exit(void *state, const struct hit *hit)
{
	struct memory *memory = state;
	struct request *request = map_look(&memory->requests, hit->thread);

	if (!request || !hit->thread->call_time || space_of(memory, hit)->has_library_events)
		return;
	request->address = hit_integer(hit, 0);
	/* The entry to munmap, which is what counts here, is never late. */
	request->replaces = true;
	map(memory, hit, request);
}

static void take_unseen_allocator(void *state, const struct hit *hit)
{
	struct memory *memory = state;
	struct span path = hit_text(hit, 0);

	memory->unseen = memory->unseen ?: strndup(path.bytes, path.size);
}

static void clear_space(struct address_space *space)
{
	map_free(&space->blocks);
	ranges_free(&space->mappings);
	ranges_free(&space->unmapped_early);
	space->heap_end = 0;
	space->has_library_events = false;
}

/* What the old program had not freed stays so. */
static void take_end_of_program(void *memory, const struct hit *hit)
{
	if (hit->thread->tid == hit->thread->pid)
		clear_space(space_of(memory, hit));
}

static int start(void *state)
{
	static const struct handler system_calls[] = {
		{ CALLS("entry", "mmap"), take_mmap_entry, { "len" }, true },
		{ CALLS("exit", "mmap"), take_mapping_exit, { "ret" }, true },
		{ CALLS("entry", "mremap"),
		  take_mremap_entry,
		  { "new_len", "flags", "addr", "old_len" },
		  true },
		{ CALLS("exit", "mremap"), take_mapping_exit, { "ret" }, true },
		{ CALLS("exit", "brk"), take_brk_exit, { "ret" }, true },
		{ CALLS("entry", "munmap"), take_munmap, { "addr", "len" }, true },
		{},
	};
	struct memory *memory = state;
	struct analysis *analysis = memory->inquiry.analysis;

	calls_listen(&memory->calls, analysis);
	if (!trace_find_class(analysis->trace, "libc:*"))
		analysis_listen(analysis, system_calls, memory);
	return 0;
}

static void add_usage(struct usage *sum, const struct usage *usage)
{
	sum->place = usage->place;
	sum->allocated += usage->allocated;
	sum->mapped += usage->mapped;
	sum->calls += usage->calls;
	sum->total = sum->allocated + sum->mapped;
	sum->unfreed += usage->allocated + usage->mapped - usage->freed;
}

static void say_flame(struct memory *memory, struct answer *answer)
{
	bool unfreed = memory->inquiry.values[UNFREED];
	autoflame struct flame flame = { unfreed ? "Bytes never freed" :
						   "Bytes allocated and mapped",
					 FLAME_BYTES };
	autofree struct frames frames = {};

	map_for_each(struct usage, usage, &memory->usages) {
		if (usage->place.function)
			frames_add(&frames, usage->place.function->name, FRAME_THREAD);
		stack_frames(memory->inquiry.analysis, usage->place.stack, &frames);
		flame_add(&flame, &frames,
			  usage->allocated + usage->mapped - (unfreed ? usage->freed : 0));
	}
	answer_flame(answer, &flame);
}

static void say_places(struct memory *memory, struct answer *answer, const struct map *by_function,
		       const struct map *by_stack)
{
	size_t order = memory->inquiry.values[UNFREED] ? offsetof(struct usage, unfreed) :
							 offsetof(struct usage, total);
	autofree struct usage **functions = map_rank(by_function, order);
	autofree struct usage **stacks = map_rank(by_stack, order);

	answer_table(answer, &function_table);
	for (struct usage **each = functions; *each; each++)
		answer_row(answer, USAGE_CELLS(*each), { .text = (*each)->place.function->name },
			   { .text = (*each)->place.function->file });
	answer_table(answer, &stack_table);
	for (struct usage **each = stacks; *each; each++) {
		autotext struct text stack = {};

		if (answer_wants_row(answer))
			stack_write(memory->inquiry.analysis, (*each)->place.stack, &stack);
		answer_row(answer, USAGE_CELLS(*each), { .text = stack.bytes });
	}
}

static void conclude(void *state, struct answer *answer)
{
	struct memory *memory = state;
	automap struct map by_function = {}, by_stack = {};
	struct usage all = {};

	map_for_each(struct usage, usage, &memory->usages) {
		add_usage(&all, usage);
		add_usage(map_get(&by_stack, usage->place.stack, struct usage), usage);
		if (usage->place.function)
			add_usage(map_get(&by_function, usage->place.function, struct usage),
				  usage);
	}
	answer_finding(answer, "%s was allocated and %s mapped; %s was never freed.",
		       show_size(all.allocated).text, show_size(all.mapped).text,
		       show_size(all.unfreed).text);
	if (memory->unseen)
		answer_warning(answer,
			       "'%s' has an allocator that could not be recorded: its blocks "
			       "are missing here, but for the mappings that hold them.",
			       memory->unseen);
	answer_count(answer, "allocated_bytes", all.allocated);
	answer_count(answer, "mapped_bytes", all.mapped);
	answer_count(answer, "unfreed_bytes", all.unfreed);
	say_flame(memory, answer);
	say_places(memory, answer, &by_function, &by_stack);
}

static void stop(void *state)
{
	struct memory *memory = state;

	map_for_each(struct address_space, space, &memory->spaces)
		clear_space(space);
	map_free(&memory->spaces);
	map_free(&memory->usages);
	map_free(&memory->requests);
	calls_free(&memory->calls);
	free(memory->unseen);
}

TABLE_ROW(report, memory) = {
	.name = "memory",
	.summary = "Bytes allocated, mapped and never freed, by stack and script function.",
	/* To fire its probes, PHP must be started in a mode that has no JIT and recurses in C. */
	.record = WORDS("--with", "malloc", "-e", "usdt::python:function__*"),
	.record_running = WORDS("--syscall=mmap,munmap,mremap,brk", "-e", "usdt::php:function__*"),
	.stacks = WORDS("libc:*", "mmap", "munmap", "mremap", "brk"),
	.needs = { "libc:malloc libc:mmap libc:unseen_allocator syscall_exit_mmap " ALLOCATIONS },
	.proviso = "of a dynamically linked program that calls malloc",
	.parameters = { [UNFREED] = { "unfreed", NULL, "rank and draw by what was never freed" } },
	.picture = PICTURE_FLAME,
	.size = sizeof(struct memory),
	.handlers = HANDLERS(
		{ ALLOCATIONS,
		  take_allocation,
		  { "ptr|out_ptr", "size", "nmemb", "in_ptr" },
		  true },
		{ "*libc:free", take_free, { "ptr" }, true },
		{ "libc:mmap libc:shmat", take_mmap, { "length", "flags", "ptr" }, true },
		{ "libc:mremap",
		  take_mremap,
		  { "length", "flags", "addr", "old_length", "ptr" },
		  true },
		{ "libc:shmdt", take_shmdt, { "addr", "ret" }, true },
		{ "libc:brk", take_brk, { "old_end", "end" }, true },
		{ "libc:unseen_allocator", take_unseen_allocator, { "path" }, true },
		{ "libc:munmap", take_munmap, { "addr", "length", "ret" }, true },
		{ "sched_process_exec sched_process_exit", take_end_of_program, {}, true }),
	.start = start,
	.conclude = conclude,
	.stop = stop,
};
