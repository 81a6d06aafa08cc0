// SPDX-License-Identifier: MIT
#include "consumerd/capture/stacks.h"

#include "core/fetch.h"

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

int stacks_open(struct channel *channel, struct stacks **result)
{
	autofree struct stacks *stacks = zalloc(sizeof(*stacks));
	int error = catalog_open(channel, &stacks->catalog);

	if (error)
		return error;
	stacks->processes.target = &channel->session->target;
	processes_scan_target(&stacks->processes);
	*result = steal(stacks);
	return 0;
}

void stacks_close(struct stacks *stacks)
{
	if (!stacks)
		return;
	catalog_close(stacks->catalog);
	processes_free(&stacks->processes);
	free(stacks);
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

/*
 * Compiled code keeps frame pointers. What a file leaves undescribed is a few lines of assembly:
 * a leaf without a frame, or the dynamic linker's entry, which has no caller.
 */
static enum step guess_step(struct process *process, const struct code_file *file,
			    struct walk *walk)
{
	struct walk guess = *walk;

	if (file->image && unwind_frameless(&guess) &&
	    process_mapping_at(process, guess.registers[REGISTER_IP])) {
		*walk = guess;
		return STEP_TAKEN;
	}
	if (file->image && !walk->registers[REGISTER_FRAME] &&
	    (string_after(basename(file->image->path), "ld-") ||
	     !image_section_data(file->image, ".eh_frame")))
		return STEP_OUTERMOST;
	return unwind_by_frame_pointer(walk);
}

static enum step take_step(struct stacks *stacks, const struct witness *witness,
			   struct mapping *mapping, struct walk *walk)
{
	const struct code_file *file = catalog_file(stacks->catalog, witness, mapping);
	/* A return address may lie just past the function that made the call. */
	u64 address = walk->registers[REGISTER_IP] - !walk->exact;
	u64 offset = address - mapping->map.start + mapping->map.offset;
	enum step step = STEP_UNKNOWN;

	catalog_address(stacks->catalog, witness, mapping, address);
	if (walk->copy->abi != PERF_SAMPLE_REGS_ABI_64)
		return STEP_CUT;
	if (file->image)
		step = unwind_step(file->unwinder, image_address_of(file->image, offset), walk);
	return step == STEP_UNKNOWN ? guess_step(witness->process, file, walk) : step;
}

u32 stacks_unwind(struct stacks *stacks, u32 pid, u32 tid, u64 time, const struct stack_copy *copy,
		  u64 *frames, u32 room)
{
	struct witness witness = { .tid = tid, time };
	struct walk walk = { copy, .exact = true };
	enum step step = STEP_TAKEN;
	u32 count = 0;

	if (!copy->abi || !pid || pid == ~0U)
		return 0;
	witness.process = processes_get(&stacks->processes, pid);
	process_scan(witness.process);
	memcpy(walk.registers, copy->registers, sizeof(walk.registers));
	while (step == STEP_TAKEN && count < room - 1) {
		u64 address = walk.registers[REGISTER_IP];
		struct mapping *mapping = process_mapping_at(witness.process, address);

		if (!mapping) {
			step = count && !address ? STEP_OUTERMOST : STEP_CUT;
			break;
		}
		/* Readers take every frame but the first for a return address. */
		frames[count] = address + (count && walk.exact);
		count++;
		step = take_step(stacks, &witness, mapping, &walk);
	}
	if (step != STEP_OUTERMOST)
		frames[count++] = WISP_FRAME_CUT;
	return count;
}
