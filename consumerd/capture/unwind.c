// SPDX-License-Identifier: MIT
#include "consumerd/capture/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define ROWS_MIN 64
#define ROWS_MAX 65536
#define EXPRESSION_DEPTH 8

struct unwinder {
	struct image *image;
	Dwarf_CFI *exceptions; /* .eh_frame */
	bool dwarf_tried;
	Dwarf *dwarf; /* for .debug_frame */
	struct unwind_row *rows;
	u32 row_count; /* a power of two */
	u32 misses;
};

struct unwinder *unwinder_new(struct image *image)
{
	struct unwinder unwinder = { image, dwarf_getcfi_elf(image->elf),
				     .rows = zalloc(ROWS_MIN * sizeof(struct unwind_row)),
				     ROWS_MIN };

	return copy_of(&unwinder, sizeof(unwinder));
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	dwarf_cfi_end(unwinder->exceptions);
	dwarf_end(unwinder->dwarf);
	free(unwinder->rows);
	free(unwinder);
}

/* libdw overlooks an index that follows the tables, as gold puts it. A miss has it read them all.
 */
void unwinder_preload(struct unwinder *unwinder)
{
	Dwarf_Frame *frame;

	if (!dwarf_cfi_addrframe(unwinder->exceptions, NO_PLACE, &frame))
		free(frame);
}

/* Opening the DWARF reads all of it, so that waits for a file that has something to gain. */
static Dwarf_CFI *debug_frames(struct unwinder *unwinder)
{
	struct image *image = unwinder->image;
	GElf_Shdr header;

	if (!unwinder->dwarf_tried) {
		unwinder->dwarf_tried = true;
		image_load_symbols(image);
		image = image->debug ?: image;
		if (image_section(image, ".debug_frame", &header))
			unwinder->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	}
	return dwarf_getcfi(unwinder->dwarf);
}

/* The caller frees it. */
static Dwarf_Frame *find_frame(struct unwinder *unwinder, u64 address)
{
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(unwinder->exceptions, address, &frame) &&
	    dwarf_cfi_addrframe(debug_frames(unwinder), address, &frame))
		return NULL;
	return frame;
}

static enum unwind_row_kind simplify_register(Dwarf_Frame *frame, int number,
					      struct unwind_row *row)
{
	Dwarf_Op room[3], *steps;
	size_t count;
	s64 place;

	if (dwarf_frame_register(frame, number, room, &steps, &count))
		return ROW_UNKNOWN;
	/* Without steps, it is unchanged; with an empty list of them, undefined. */
	if (!count)
		return number == REGISTER_RETURN && steps ? ROW_OUTERMOST : ROW_PLAIN;
	place = count == 2 ? steps[1].number : 0;
	if (steps != room || count != 2 || steps[1].atom != DW_OP_plus_uconst ||
	    place != (s16)place || row->saved_count == ROW_SAVED_MAX)
		return ROW_COMPLEX;
	row->saved[row->saved_count] = number;
	row->places[row->saved_count++] = place;
	return ROW_PLAIN;
}

static enum unwind_row_kind simplify(Dwarf_Frame *frame, struct unwind_row *row)
{
	enum unwind_row_kind kind = ROW_PLAIN;
	Dwarf_Op *steps;
	size_t count;
	bool signal;

	if (!frame || dwarf_frame_info(frame, NULL, NULL, &signal) != REGISTER_RETURN ||
	    dwarf_frame_cfa(frame, &steps, &count) || !count)
		return ROW_UNKNOWN;
	for (int number = 0; number < REGISTERS; number++)
		if (number != REGISTER_SP)
			kind = max(kind, simplify_register(frame, number, row));
	if (signal || count != 1 || steps->atom != DW_OP_bregx || steps->number >= REGISTERS)
		return max(kind, ROW_COMPLEX);
	row->base = steps->number;
	row->offset = steps->number2;
	return kind;
}

/* A cache that starts again at four times the size whenever it has missed often. */
const struct unwind_row *unwind_find_row(struct unwinder *unwinder, u64 address)
{
	struct unwind_row *row =
		&unwinder->rows[(address * 0x9e3779b97f4a7c15 >> 40) & (unwinder->row_count - 1)];
	Dwarf_Frame *frame;

	if (likely(row->address == address && row->kind))
		return row;
	if (++unwinder->misses > unwinder->row_count / 2 && unwinder->row_count < ROWS_MAX) {
		free(unwinder->rows);
		unwinder->row_count *= 4;
		unwinder->rows = zalloc(unwinder->row_count * sizeof(*row));
		unwinder->misses = 0;
		return unwind_find_row(unwinder, address);
	}
	frame = find_frame(unwinder, address);
	*row = (struct unwind_row){ address };
	row->kind = simplify(frame, row);
	free(frame);
	return row;
}

bool walk_read(const struct walk *walk, u64 address, u64 *word)
{
	u64 offset = address - walk->copy->registers[REGISTER_SP];

	if (offset >= walk->copy->size || walk->copy->size - offset < sizeof(*word))
		return false;
	memcpy(word, walk->copy->bytes + offset, sizeof(*word));
	return true;
}

static bool push_of(const struct walk *walk, const Dwarf_Op *step, u64 frame, u64 *value)
{
	u8 atom = step->atom;

	if (atom == DW_OP_call_frame_cfa)
		*value = frame;
	else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		*value = atom - DW_OP_lit0;
	else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		*value = step->number;
	else if (atom >= DW_OP_breg0 && atom < DW_OP_breg0 + REGISTERS)
		*value = walk->registers[atom - DW_OP_breg0] + step->number;
	else if ((atom == DW_OP_bregx || atom == DW_OP_regx) && step->number < REGISTERS)
		*value = walk->registers[step->number] + (atom == DW_OP_bregx ? step->number2 : 0);
	else
		return false;
	return true;
}

static bool combine(u8 atom, u64 *left, u64 right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right & 63;
		return true;
	case DW_OP_ge:
		*left = (s64)*left >= (s64)right;
		return true;
	default:
		return false;
	}
}

/* The operations that PLTs, signal frames, realigned stacks and hand-written assembly use. */
static bool evaluate(const struct walk *walk, const Dwarf_Op *steps, size_t count, u64 frame,
		     u64 *result)
{
	u64 values[EXPRESSION_DEPTH + 1], *top = values;

	for (const Dwarf_Op *step = steps; step < steps + count; step++) {
		if (top < values + EXPRESSION_DEPTH && push_of(walk, step, frame, top + 1)) {
			top++;
		} else if (top == values) {
			return false;
		} else if (step->atom == DW_OP_plus_uconst) {
			*top += step->number;
		} else if (step->atom == DW_OP_deref) {
			if (!walk_read(walk, *top, top))
				return false;
		} else if (step->atom != DW_OP_stack_value) {
			if (--top == values || !combine(step->atom, top, top[1]))
				return false;
		}
	}
	return top > values && (*result = *top, true);
}

static bool restore(const struct walk *walk, Dwarf_Frame *frame, u64 frame_address, int number,
		    u64 *value)
{
	Dwarf_Op room[3], *steps;
	size_t count;
	u64 found;

	if (dwarf_frame_register(frame, number, room, &steps, &count))
		return false;
	if (!count)
		return !steps;
	if (!evaluate(walk, steps, count, frame_address, &found))
		return false;
	if (steps[count - 1].atom != DW_OP_stack_value && steps->atom != DW_OP_regx)
		return walk_read(walk, found, value);
	*value = found;
	return true;
}

enum unwind_result unwind_by_expressions(struct unwinder *unwinder, const struct unwind_row *row,
					 struct walk *walk)
{
	autofree Dwarf_Frame *frame = find_frame(unwinder, row->address);
	struct walk callee = *walk;
	u64 frame_address;
	Dwarf_Op *steps;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &steps, &count) ||
	    !evaluate(&callee, steps, count, 0, &frame_address) ||
	    !restore(&callee, frame, frame_address, REGISTER_RETURN,
		     &walk->registers[REGISTER_RETURN]))
		return UNWIND_CUT;
	walk->registers[REGISTER_SP] = frame_address;
	for (int number = 0; number < REGISTER_IP; number++)
		restore(&callee, frame, frame_address, number, &walk->registers[number]);
	unwind_return(walk, true);
	dwarf_frame_info(frame, NULL, NULL, &walk->exact);
	return UNWIND_STEPPED;
}

/* Where the stack pointer is in doubt, the frame pointer tells where its own saved value lies. */
static u64 frame_of(const struct unwind_row *row, const struct walk *walk)
{
	u64 frame = walk->registers[row->base] + row->offset;

	for (u32 i = 0; walk->sp_too_low && i < row->saved_count; i++)
		if (row->saved[i] == REGISTER_FRAME)
			return max(frame, walk->registers[REGISTER_FRAME] - row->places[i]);
	return frame;
}

enum unwind_result unwind_by_row(const struct unwind_row *row, struct walk *walk)
{
	u64 frame;

	if (row->kind == ROW_FRAME_POINTER)
		return unwind_by_frame_pointer(walk);
	if (row->kind != ROW_PLAIN)
		return row->kind == ROW_OUTERMOST ? UNWIND_OUTERMOST : UNWIND_UNKNOWN;
	frame = frame_of(row, walk);
	/* A register that an epilogue has popped lies below the copy, and is right as it is. */
	for (u32 i = 0; i < row->saved_count; i++)
		if (!walk_read(walk, frame + row->places[i], &walk->registers[row->saved[i]]) &&
		    row->saved[i] == REGISTER_RETURN)
			return UNWIND_CUT;
	walk->registers[REGISTER_SP] = frame;
	unwind_return(walk, true);
	return UNWIND_STEPPED;
}

enum unwind_result unwind_by_frame_pointer(struct walk *walk)
{
	u64 *registers = walk->registers, frame = registers[REGISTER_FRAME];

	if (frame < registers[REGISTER_SP] || !walk_read(walk, frame, &registers[REGISTER_FRAME]) ||
	    !walk_read(walk, frame + sizeof(u64), &registers[REGISTER_RETURN]))
		return UNWIND_CUT;
	registers[REGISTER_SP] = frame + 2 * sizeof(u64);
	unwind_return(walk, false);
	return UNWIND_STEPPED;
}
