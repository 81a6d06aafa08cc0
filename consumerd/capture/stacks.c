// SPDX-License-Identifier: MIT
#include "consumerd/capture/stacks.h"

#include "common/base/guard.h"
#include "consumerd/session/session.h"
#include "core/fetch.h"

#define CACHE_BITS 13
#define KERNEL_SPACE (~0ULL)

#ifdef __x86_64__
/* Of perf's registers for x86, all but the flags and the segments, in the order of a sample. */
#define SAMPLED_MASK 0xff01ff
static const u8 sampled[REGISTERS] = {
	REGISTER_AX, REGISTER_BX, REGISTER_CX, REGISTER_DX, REGISTER_SI, REGISTER_DI,
	REGISTER_BP, REGISTER_SP, REGISTER_IP, 8,	    9,		 10,
	11,	     12,	  13,	       14,	    15,
};
#define SAMPLED(index) sampled[index]
#else
#define SAMPLED_MASK ((1ULL << REGISTERS) - 1)
#define SAMPLED(index) (index)
#endif

/* An address that the trace has names for, and how to step out of its function. */
struct known_frame {
	u64 space_id;
	u64 address;
	struct unwind_row row;
};

struct stacks {
	struct tasks *tasks;
	struct known_frame (*caches)[1 << CACHE_BITS]; /* by group */
	pthread_mutex_t lock;
	struct symbols *symbols; /* under that lock, which comes before the task table's */
};

int stacks_open(struct channel *channel, struct stacks **result)
{
	struct stacks stacks = { &channel->session->target->tasks };
	int error = symbols_open(channel, &stacks.symbols);

	if (error)
		return error;
	stacks.caches = zalloc(topology()->groups * sizeof(*stacks.caches));
	*result = copy_of(&stacks, sizeof(stacks));
	return 0;
}

void stacks_close(struct stacks *stacks)
{
	if (!stacks)
		return;
	symbols_close(stacks->symbols);
	free(stacks->caches);
	free(stacks);
}

void stacks_preload(struct stacks *stacks)
{
	GUARD(&stacks->lock);

	symbols_preload(stacks->symbols);
}

void stacks_flush(struct stacks *stacks)
{
	symbols_flush(stacks->symbols);
}

void stacks_restate(struct stacks *stacks)
{
	symbols_forget(stacks->symbols);
	memset(stacks->caches, 0, topology()->groups * sizeof(*stacks->caches));
}

void stacks_ask_copy(struct perf_event_attr *attributes, u32 bytes)
{
	attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attributes->sample_regs_user = SAMPLED_MASK;
	attributes->sample_stack_user = bytes;
}

struct stack_copy stack_copy_take(struct cursor *sample)
{
	struct stack_copy copy = { cursor_get(sample, u64) };
	u64 room;

	for (int i = 0; copy.abi && i < REGISTERS; i++)
		copy.registers[SAMPLED(i)] = cursor_get(sample, u64);
	room = cursor_get(sample, u64);
	copy.bytes = cursor_take(sample, room);
	copy.size = room ? min(cursor_get(sample, u64), room) : 0;
	return copy;
}

static struct known_frame *cache_slot(struct stacks *stacks, const struct sample_context *context,
				      u64 space_id, u64 address)
{
	u64 hash = (space_id * 0x9e3779b97f4a7c15 + address) * 0x9e3779b97f4a7c15;

	return &stacks->caches[context->group->number][hash >> (64 - CACHE_BITS)];
}

void stacks_name_kernel(struct stacks *stacks, const struct sample_context *context,
			const u64 *frames, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		u64 address = frames[i] - !!i;
		struct known_frame *known = cache_slot(stacks, context, KERNEL_SPACE, address);

		if (unlikely(known->space_id != KERNEL_SPACE || known->address != address)) {
			GUARD(&stacks->lock);

			symbols_name_kernel(stacks->symbols, context, address);
			*known = (struct known_frame){ KERNEL_SPACE, address };
		}
	}
}

/* Returns the id of the address space, or 0. */
static u64 find_mapping(struct stacks *stacks, const struct sample_context *context, u64 address,
			struct code_map *map, char **path)
{
	u64 id = tasks_find_mapping(stacks->tasks, context->pid, context->perf_time, address, map);

	*path = id ? (char *)map->path : NULL;
	return id;
}

/*
 * What a file's tables leave undescribed is a few lines of assembly: a leaf without a frame, or the
 * dynamic linker's entry, which has no caller.
 */
static enum unwind_result guess_step(struct stacks *stacks, const struct sample_context *context,
				     struct image *image, struct walk *walk)
{
	autofree char *path = NULL;
	struct walk guess = *walk;

	if (unwind_frameless(&guess) && find_mapping(stacks, context, guess.registers[REGISTER_IP],
						     &(struct code_map){}, &path)) {
		*walk = guess;
		return UNWIND_STEPPED;
	}
	if (!walk->registers[REGISTER_FRAME] &&
	    (string_after(basename(image->path), "ld-") || !image_section_data(image, ".eh_frame")))
		return UNWIND_OUTERMOST;
	return unwind_by_frame_pointer(walk);
}

/* For an address that is not in the cache. UNWIND_UNKNOWN means that nothing is mapped there. */
static enum unwind_result step_slowly(struct stacks *stacks, const struct sample_context *context,
				      u64 address, struct walk *walk)
{
	autofree char *path = NULL;
	struct code_map map;
	struct known_frame known = { find_mapping(stacks, context, address, &map, &path),
				     address,
				     { .kind = ROW_FRAME_POINTER } }; /* as JIT compilers keep */
	const struct code_file *file;
	enum unwind_result result;
	GUARD(&stacks->lock);

	if (!known.space_id)
		return UNWIND_UNKNOWN;
	file = symbols_name_user(stacks->symbols, context, known.space_id, &map, address);
	if (walk->copy->abi != PERF_SAMPLE_REGS_ABI_64)
		return UNWIND_CUT;
	if (file->image)
		known.row = *unwind_find_row(
			file->unwinder,
			image_address_of(file->image, address - map.start + map.offset));
	if (known.row.kind == ROW_COMPLEX)
		return unwind_by_expressions(file->unwinder, &known.row, walk);
	result = unwind_by_row(&known.row, walk);
	if (result == UNWIND_UNKNOWN)
		return guess_step(stacks, context, file->image, walk);
	*cache_slot(stacks, context, known.space_id, address) = known;
	return result;
}

u32 stacks_unwind(struct stacks *stacks, const struct sample_context *context,
		  const struct stack_copy *copy, u64 *frames, u32 room)
{
	struct walk walk = { copy, .exact = true };
	enum unwind_result result = UNWIND_STEPPED;
	u32 count = 0;
	u64 space_id;

	if (!copy->abi || !context->pid || context->pid == ~0U)
		return 0;
	space_id = sample_task(context, context->pid)->space_id;
	memcpy(walk.registers, copy->registers, sizeof(walk.registers));
	while (result == UNWIND_STEPPED && count < room - 1) {
		u64 ip = walk.registers[REGISTER_IP];
		/* A return address may lie just past the function that made the call. */
		u64 address = ip - !walk.exact;
		const struct known_frame *known = cache_slot(stacks, context, space_id, address);

		/* Readers take every frame but the first for a return address. */
		frames[count] = ip + (count && walk.exact);
		if (likely(known->space_id == space_id && known->address == address && space_id))
			result = unwind_by_row(&known->row, &walk);
		else
			result = step_slowly(stacks, context, address, &walk);
		if (result != UNWIND_UNKNOWN)
			count++;
		else if (count && !ip)
			result = UNWIND_OUTERMOST;
	}
	if (result != UNWIND_OUTERMOST)
		frames[count++] = WISP_FRAME_CUT;
	return count;
}
