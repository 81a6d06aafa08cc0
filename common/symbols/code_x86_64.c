// SPDX-License-Identifier: MIT
#include "common/symbols/code.h"

#include <Zydis/Zydis.h>
#include <unistd.h>

#include "common/base/error.h"

struct instruction {
	ZydisDecodedInstruction facts;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const struct image *image, u64 address, struct instruction *instruction)
{
	u64 offset = image_offset_of(image, address, PF_X);
	u8 bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ssize_t size = offset == NO_PLACE ? 0 : pread(image->fd, bytes, sizeof(bytes), offset);
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return size > 0 &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->facts,
						   instruction->operands));
}

int code_check_place(const struct image *image, u64 start, u64 address)
{
	struct instruction instruction;
	u64 at = start;

	for (;; at += instruction.facts.length) {
		if (!decode(image, at, &instruction))
			return fail(-ENOEXEC, "there is no instruction at 0x%llx", at);
		if (at == address)
			break;
		if (address < at + instruction.facts.length)
			return fail(-EINVAL, "it is inside an instruction; use +%llu or +%llu",
				    at - start, at + instruction.facts.length - start);
	}
	/* Some kernels take these for the older instructions that share their opcodes. */
	if (instruction.facts.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return fail(-ENOTSUP, "a probe on an AVX instruction is not safe; add +%llu",
			    at + instruction.facts.length - start);
	return 0;
}

static bool is_only_vector(const struct instruction *instruction)
{
	for (int i = 0; i < instruction->facts.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		     ZydisRegisterGetClass(operand->reg.value) <= ZYDIS_REGCLASS_GPR64))
			return false;
	}
	return instruction->facts.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
}

u64 code_skip_vector(const struct image *image, u64 start)
{
	struct instruction instruction;

	while (decode(image, start, &instruction) && is_only_vector(&instruction))
		start += instruction.facts.length;
	return start;
}

bool code_is_nop(const struct image *image, u64 address)
{
	struct instruction instruction;

	return decode(image, address, &instruction) &&
	       instruction.facts.mnemonic == ZYDIS_MNEMONIC_NOP;
}

/* The address that an instruction puts in a register, or 0. */
static u64 address_taken(const struct image *image, const struct instruction *instruction, u64 at)
{
	const ZydisDecodedOperand *from = &instruction->operands[1];

	if (instruction->facts.mnemonic == ZYDIS_MNEMONIC_LEA &&
	    from->mem.base == ZYDIS_REGISTER_RIP)
		return at + instruction->facts.length + from->mem.disp.value;
	if (instruction->facts.mnemonic == ZYDIS_MNEMONIC_MOV && image->header.e_type == ET_EXEC &&
	    from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return from->imm.value.u;
	return 0;
}

void code_find_choices(const struct image *image, const struct symbol *resolver,
		       address_list *choices)
{
	struct instruction instruction;

	for (u64 at = resolver->address;
	     at - resolver->address < resolver->size && decode(image, at, &instruction);
	     at += instruction.facts.length) {
		u64 address = address_taken(image, &instruction, at);

		if (address && code_is_in_text(image, address))
			*vector_add(choices) = address;
	}
}
