// SPDX-License-Identifier: MIT
#include "common/elf/code.h"

#include <Zydis/Zydis.h>

#include "common/base/error.h"

#define LOCK_PREFIX 0xf0
#define USE_DISTANCE_MAX 16 /* instructions between taking an address and reading there */

struct instruction {
	ZydisDecodedInstruction facts;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode_bytes(const u8 *bytes, size_t size, struct instruction *instruction)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->facts,
						   instruction->operands));
}

static bool decode(const struct image *image, u64 address, struct instruction *instruction)
{
	u8 bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = image_read(image, address, PF_X, bytes, sizeof(bytes));

	return size && decode_bytes(bytes, size, instruction);
}

static bool has_refused_prefix(const struct instruction *instruction)
{
	static const u8 refused[] = { LOCK_PREFIX, 0x26, 0x2e, 0x36, 0x3e }; /* es, cs, ss, ds */

	for (int i = 0; i < instruction->facts.raw.prefix_count; i++)
		if (memchr(refused, instruction->facts.raw.prefixes[i].value, sizeof(refused)))
			return true;
	return false;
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
	if (has_refused_prefix(&instruction))
		return fail(-ENOTSUP,
			    "the kernel cannot probe an instruction with a lock or segment prefix; "
			    "add +%llu",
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

bool code_is_lock_prefix(u8 byte)
{
	return byte == LOCK_PREFIX;
}

/* REGISTER_NONE for all but the general registers, of any width, and the instruction pointer. */
static u8 number_of(ZydisRegister name)
{
	static const u8 first_eight[] = { REGISTER_AX, REGISTER_CX, REGISTER_DX, REGISTER_BX,
					  REGISTER_SP, REGISTER_BP, REGISTER_SI, REGISTER_DI };
	u32 code = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
		   ZYDIS_REGISTER_RAX;

	if (name == ZYDIS_REGISTER_RIP)
		return REGISTER_IP;
	return code < ARRAY_SIZE(first_eight) ? first_eight[code] :
	       code < 16		      ? code :
						REGISTER_NONE;
}

static bool writes(const struct instruction *instruction, u8 number)
{
	for (int i = 0; i < instruction->facts.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    number_of(operand->reg.value) == number)
			return true;
	}
	return false;
}

bool code_may_write(const struct image *image, u64 address, u8 number)
{
	struct instruction instruction;

	return !decode(image, address, &instruction) ||
	       instruction.facts.meta.category == ZYDIS_CATEGORY_SYSCALL ||
	       writes(&instruction, number);
}

/* @code is the low four bits of a conditional jump's opcode. The lowest negates. */
static u64 flags_that_jump(u8 code)
{
	u64 mask = 0;

	for (u32 index = 0; index < 32; index++) {
		bool carry = index & 1, parity = index & 2, zero = index & 4, sign = index & 8;
		bool overflow = index & 16, less = sign != overflow;
		const bool holds[] = { overflow, carry,	 zero, carry || zero,
				       sign,	 parity, less, less || zero };

		mask |= (u64)(holds[code >> 1] != (code & 1)) << index;
	}
	return mask;
}

static void describe_condition(const ZydisDecodedInstruction *facts, struct flow *flow)
{
	u8 row = facts->opcode & 0xf0;

	flow->kind = FLOW_JUMP;
	flow->test.kind = TEST_FLAGS;
	flow->test.mask = flags_that_jump(facts->opcode & 0xf);
	/* The others are loop, jrcxz and xbegin. */
	flow->unprobeable |= row != 0x70 && row != 0x80;
}

static void describe_indirect(const struct instruction *instruction, struct flow *flow)
{
	const ZydisDecodedOperand *to = instruction->operands;
	struct operand *value = &flow->test.value;

	flow->kind = instruction->facts.attributes & ZYDIS_ATTRIB_HAS_NOTRACK ? FLOW_TABLE :
										FLOW_INDIRECT;
	flow->test.kind = TEST_OUTSIDE;
	if (to->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		*value = (struct operand){ 0, number_of(to->reg.value), REGISTER_NONE, .size = 8 };
		return;
	}
	*value = (struct operand){ to->mem.disp.value,
				   number_of(to->mem.base),
				   number_of(to->mem.index),
				   to->mem.scale,
				   .size = 8,
				   .in_memory = true };
	value->displacement += value->base == REGISTER_IP ? flow->size : 0;
}

/* The kernel takes no segment prefix, and no far or 16-bit branch. */
static bool is_odd_branch(const ZydisDecodedInstruction *facts)
{
	for (int i = 0; i < facts->raw.prefix_count; i++) {
		u8 prefix = facts->raw.prefixes[i].value;

		if ((prefix & 0xf0) != 0x40 && prefix != 0xf2 && prefix != 0xf3)
			return true;
	}
	return facts->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

static enum flow_kind plain_kind(const ZydisDecodedInstruction *facts)
{
	switch (facts->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return FLOW_PADDING;
	case ZYDIS_MNEMONIC_PUSH:
		return FLOW_PUSH;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return FLOW_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	case ZYDIS_MNEMONIC_INT3: /* which fills gaps, but from which a debugger goes on */
		return FLOW_PADDING;
	default:
		return FLOW_ON;
	}
}

static const ZydisDecodedOperand *memory_of(const struct instruction *instruction)
{
	for (int i = 0; i < instruction->facts.operand_count_visible; i++)
		if (instruction->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    instruction->facts.mnemonic != ZYDIS_MNEMONIC_NOP)
			return &instruction->operands[i];
	return NULL;
}

/* Whether the code at @bytes goes on to read through @pointer. A label is only jumped to. */
static bool is_read_through(const u8 *bytes, size_t size, ZydisRegister pointer)
{
	struct instruction next;

	for (int i = 0; i < USE_DISTANCE_MAX && decode_bytes(bytes, size, &next); i++) {
		const ZydisDecodedOperand *memory = memory_of(&next);

		if (memory && memory->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
		    (memory->mem.base == pointer || memory->mem.index == pointer))
			return true;
		if (plain_kind(&next.facts) >= FLOW_CALL || writes(&next, number_of(pointer)))
			break;
		bytes += next.facts.length;
		size -= next.facts.length;
	}
	return false;
}

/* @rest has the @size bytes after the instruction, which ends at @end. */
static u64 data_read_by(const struct instruction *instruction, u64 end, const u8 *rest, size_t size)
{
	const ZydisDecodedOperand *memory = memory_of(instruction);

	if (!memory || memory->mem.segment == ZYDIS_REGISTER_FS ||
	    memory->mem.segment == ZYDIS_REGISTER_GS ||
	    (memory->mem.base && memory->mem.base != ZYDIS_REGISTER_RIP))
		return 0;
	if (memory->mem.type == ZYDIS_MEMOP_TYPE_AGEN &&
	    !is_read_through(rest, size, instruction->operands->reg.value))
		return 0;
	return (memory->mem.base ? end : 0) + memory->mem.disp.value;
}

bool code_decode(const u8 *bytes, size_t size, u64 address, struct flow *flow)
{
	struct instruction instruction;
	const ZydisDecodedInstruction *facts = &instruction.facts;

	if (!decode_bytes(bytes, size, &instruction))
		return false;
	*flow = (struct flow){ address, facts->length, plain_kind(facts),
			       .unprobeable = is_odd_branch(facts) };
	flow->reads = data_read_by(&instruction, address + flow->size, bytes + flow->size,
				   size - flow->size);
	if (facts->raw.imm[0].is_relative)
		flow->target = address + facts->length + facts->raw.imm[0].value.s;
	if (facts->raw.imm[0].is_relative && flow->kind == FLOW_ON)
		describe_condition(facts, flow);
	else if (!facts->raw.imm[0].is_relative && flow->kind == FLOW_JUMP)
		describe_indirect(&instruction, flow);
	return true;
}
