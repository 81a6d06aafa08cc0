// SPDX-License-Identifier: MIT
/* Operands in AT&T's syntax: %rax, $5 and -8(%rbp,%rax,4). */
#include "common/elf/operand.h"

#include <ctype.h>

#include "common/base/error.h"
#include "common/base/text.h"

/* Sets *@number, or leaves it alone if no register comes next. */
static bool take_register(const char **at, u8 *number, u8 *shift)
{
	static const char *const names[REGISTERS][5] = {
		[REGISTER_AX] = { "rax", "eax", "ax", "al", "ah" },
		[REGISTER_DX] = { "rdx", "edx", "dx", "dl", "dh" },
		[REGISTER_CX] = { "rcx", "ecx", "cx", "cl", "ch" },
		[REGISTER_BX] = { "rbx", "ebx", "bx", "bl", "bh" },
		[REGISTER_SI] = { "rsi", "esi", "si", "sil" },
		[REGISTER_DI] = { "rdi", "edi", "di", "dil" },
		[REGISTER_BP] = { "rbp", "ebp", "bp", "bpl" },
		[REGISTER_SP] = { "rsp", "esp", "sp", "spl" },
#define NUMBERED(n) [n] = { "r" #n, "r" #n "d", "r" #n "w", "r" #n "b" }
		NUMBERED(8),
		NUMBERED(9),
		NUMBERED(10),
		NUMBERED(11),
		NUMBERED(12),
		NUMBERED(13),
		NUMBERED(14),
		NUMBERED(15),
		[REGISTER_IP] = { "rip" },
	};
	autofree char *name = operand_take(at, '%') ? operand_take_name(at) : NULL;

	for (u8 i = 0; name && i < REGISTERS; i++) {
		for (int width = 0; width < 5; width++) {
			if (string_is(names[i][width], name)) {
				*number = i;
				*shift = width == 4 ? 8 : 0;
				return true;
			}
		}
	}
	return !name;
}

/* (BASE,INDEX,SCALE), of which any part may be missing. */
static bool take_address(const char **at, struct operand *operand)
{
	u8 unused;

	if (!operand_take(at, '('))
		return true;
	if (!take_register(at, &operand->base, &unused) ||
	    (operand_take(at, ',') && !take_register(at, &operand->index, &unused)))
		return false;
	if (operand_take(at, ',') && isdigit((u8) * *at))
		operand->scale = *(*at)++ - '0';
	return __builtin_popcount(operand->scale) == 1 && operand_take(at, ')');
}

int operand_take_place(struct image *image, u64 site, const char *at, struct operand *operand)
{
	bool symbolic = false;
	u64 sum = 0;
	int error;

	if (*at == '%') {
		if (!take_register(&at, &operand->base, &operand->shift) || *at)
			return fail(-ENOTSUP, "probes see only the general registers");
		return 0;
	}
	operand->in_memory = !operand_take(&at, '$');
	error = operand_take_sum(image, &at, &sum, &symbolic);
	if (error)
		return error;
	if (!take_address(&at, operand) || *at)
		return fail(-EINVAL, "its form is unknown");
	/* The site tells where the file was loaded. Only a fixed file adds registers to symbols. */
	if (symbolic && (operand->base == REGISTER_IP || operand->base == REGISTER_NONE)) {
		operand->base = REGISTER_IP;
		sum -= site;
	}
	operand->displacement = sum;
	return 0;
}

struct operand operand_of_argument(enum convention convention, u32 number)
{
	static const struct {
		u32 count;
		u8 registers[9];
	} conventions[] = {
		[CONVENTION_C] = { 6,
				   { REGISTER_DI, REGISTER_SI, REGISTER_DX, REGISTER_CX, REGISTER_8,
				     REGISTER_9 } },
		[CONVENTION_GO] = { 9,
				    { REGISTER_AX, REGISTER_BX, REGISTER_CX, REGISTER_DI,
				      REGISTER_SI, REGISTER_8, REGISTER_9, REGISTER_10,
				      REGISTER_11 } },
		[CONVENTION_GO_STACK] = {},
	};

	if (number < conventions[convention].count)
		return operand_in_register(conventions[convention].registers[number]);
	return operand_on_stack(1 + number - conventions[convention].count);
}
