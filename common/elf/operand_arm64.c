// SPDX-License-Identifier: MIT
/* Operands in Arm's syntax: x0, 5, [sp, 12], [x0, x1, lsl 3] and [x0, :lo12:table+4]. */
#include "common/elf/operand.h"

#include <ctype.h>

#include "common/base/error.h"
#include "common/base/text.h"

#define ARGUMENT_REGISTERS 8
#define GO_ARGUMENT_REGISTERS 16

/* Also takes the spaces after it, and the # that may come before a number. */
static bool take_word(const char **at, const char *word)
{
	const char *rest = string_after(*at, word);

	if (rest)
		*at = rest + strspn(rest, " #");
	return rest;
}

/* @widths are the letters that its name may start with. */
static bool take_register(const char **at, const char *widths, u8 *number)
{
	const char *rest = *at;
	autofree char *name = operand_take_name(&rest);
	char *end;

	if (string_is(name, "sp"))
		*number = REGISTER_SP;
	else if (!*name || !strchr(widths, *name))
		return false;
	else if (string_is(name + 1, "zr"))
		*number = REGISTER_NONE;
	else if (isdigit((u8)name[1]) && strtoul(name + 1, &end, 10) < REGISTER_SP && !*end)
		*number = atoi(name + 1);
	else
		return false;
	*at = rest;
	return true;
}

static bool take_index(const char **at, struct operand *operand)
{
	if (!take_register(at, "x", &operand->index))
		return false;
	if (take_word(at, ", lsl") && **at >= '0' && **at <= '3')
		operand->scale = 1 << (*(*at)++ - '0');
	return true;
}

/* A symbol gives only its place in a page, whose address the base register has. */
static int take_offset(struct image *image, const char **at, struct operand *operand)
{
	bool low_bits = take_word(at, ":lo12:"), symbolic = false;
	u64 sum = 0;
	int error = operand_take_sum(image, at, &sum, &symbolic);

	operand->displacement = low_bits ? sum & 0xfff : sum;
	return error ?: symbolic == low_bits ? 0 : fail(-EINVAL, "its form is unknown");
}

static int take_address(struct image *image, const char *at, struct operand *operand)
{
	int error = 0;

	operand->in_memory = true;
	if (!take_register(&at, "x", &operand->base))
		return fail(-EINVAL, "its form is unknown");
	if (take_word(&at, ",") && !take_index(&at, operand))
		error = take_offset(image, &at, operand);
	return error ?: string_is(at, "]") ? 0 : fail(-EINVAL, "its form is unknown");
}

int operand_take_place(struct image *image, u64 site, const char *at, struct operand *operand)
{
	bool symbolic = false;
	u64 sum = 0;
	int error = 0;

	if (operand_take(&at, '['))
		return take_address(image, at, operand);
	if (*at && strchr("vqdshb", *at) && isdigit((u8)at[1]))
		return fail(-ENOTSUP, "probes see only the general registers");
	if (!take_register(&at, "xw", &operand->base)) {
		operand_take(&at, '#');
		error = operand_take_sum(image, &at, &sum, &symbolic);
	}
	/* The site tells where the file was loaded. */
	if (symbolic)
		operand->base = REGISTER_IP;
	operand->displacement = symbolic ? sum - site : sum;
	return error ?: *at ? fail(-EINVAL, "its form is unknown") : 0;
}

/* Go keeps the word at the stack pointer for the caller's return address. */
struct operand operand_of_argument(enum convention convention, u32 number)
{
	static const u32 counts[] = { [CONVENTION_C] = ARGUMENT_REGISTERS,
				      [CONVENTION_GO] = GO_ARGUMENT_REGISTERS,
				      [CONVENTION_GO_STACK] = 0 };

	if (number < counts[convention])
		return operand_in_register(number);
	return operand_on_stack((convention != CONVENTION_C) + number - counts[convention]);
}
