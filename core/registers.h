/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* This architecture's registers, numbered as DWARF numbers them, and operands made of them. */
#ifndef WISP_CORE_REGISTERS_H
#define WISP_CORE_REGISTERS_H

#include "core/port.h"

#ifdef __x86_64__

#define MACHINE_NAME "x86-64"
#define MACHINE_ELF EM_X86_64
#define REGISTERS_PRESERVED 6 /* by a callee */
#define CALL_PUSHES 8	      /* bytes */
/* Carry, parity, zero, sign and overflow, from bit 0 up. */
#define FLAGS_INDEX(flags) \
	(((flags)&1) | ((flags) >> 1 & 2) | ((flags) >> 4 & 12) | ((flags) >> 7 & 16))

enum {
	REGISTER_AX,
	REGISTER_DX,
	REGISTER_CX,
	REGISTER_BX,
	REGISTER_SI,
	REGISTER_DI,
	REGISTER_BP,
	REGISTER_SP,
	REGISTER_8,
	REGISTER_9,
	REGISTER_10,
	REGISTER_11,
	REGISTER_IP = 16,
	REGISTERS,
	REGISTER_NONE = REGISTERS,
	REGISTER_RESULT = REGISTER_AX,
	REGISTER_FRAME = REGISTER_BP,
	REGISTER_RETURN = REGISTER_IP, /* under which unwind tables have the return address */
};

#else

#define MACHINE_NAME "arm64"
#define MACHINE_ELF EM_AARCH64
#define REGISTERS_PRESERVED 11
#define CALL_PUSHES 0
/* Overflow, carry, zero and negative, from bit 0 up. */
#define FLAGS_INDEX(flags) ((flags) >> 28 & 15)

enum {
	REGISTER_RESULT,
	REGISTER_FRAME = 29,
	REGISTER_RETURN,
	REGISTER_SP,
	REGISTER_IP,
	REGISTERS,
	REGISTER_NONE = REGISTERS,
};

#endif

/*
 * Where a probe finds a value: at or in base + index * scale + displacement. It is shifted right,
 * then cut to its size.
 */
struct operand {
	s64 displacement;
	u8 base;
	u8 index;
	u8 scale;
	u8 shift;
	u8 size;
	bool is_signed;
	bool is_float;
	bool in_memory;
};

#endif
