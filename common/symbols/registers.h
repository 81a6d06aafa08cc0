/* SPDX-License-Identifier: MIT */
/* The registers of x86-64, numbered as DWARF numbers them. Probes and stacks know no others yet. */
#ifndef WISP_COMMON_SYMBOLS_REGISTERS_H
#define WISP_COMMON_SYMBOLS_REGISTERS_H

enum cpu_register {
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
	REGISTER_IP = 16,
	REGISTERS,
	REGISTER_NONE = REGISTERS,
};

/*
 * Where a probe finds a value: at or in base + index * scale + displacement. It is shifted right,
 * then cut to its size. The BPF program reads this struct too.
 */
struct operand {
	long long displacement;
	unsigned char base;
	unsigned char index;
	unsigned char scale;
	unsigned char shift;
	unsigned char size;
	_Bool is_signed;
	_Bool is_float;
	_Bool in_memory;
};

#endif
