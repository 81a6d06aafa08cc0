// SPDX-License-Identifier: MIT
#include "common/elf/operand.h"

#include <ctype.h>

#include "common/base/error.h"
#include "common/base/text.h"

bool operand_take(const char **at, char wanted)
{
	return **at == wanted && ++*at;
}

char *operand_take_name(const char **at)
{
	const char *start = *at;

	while (isalnum((u8) * *at) || (u8) * *at > 127 || (**at && strchr("_.$", **at)))
		++*at;
	return string_printf("%.*s", (int)(*at - start), start);
}

int operand_take_sum(struct image *image, const char **at, u64 *sum, bool *symbolic)
{
	while (**at && **at != '(' && **at != ']') {
		int sign = operand_take(at, '-') ? -1 : (operand_take(at, '+'), 1);
		autofree char *term = operand_take_name(at);
		const struct symbol *symbol;
		char *end;

		if (isdigit((u8)*term)) {
			*sum += sign * strtoull(term, &end, 0);
			if (*end)
				return fail(-EINVAL, "'%s' is not a number", term);
			continue;
		}
		if (!*term || sign < 0)
			return fail(-EINVAL, "its form is unknown");
		symbol = image_symbol_named(image, term);
		if (!symbol)
			return fail(-ENOENT,
				    "the file has no single symbol '%s'; install its debug symbols",
				    term);
		*sum += symbol->address;
		*symbolic = true;
	}
	return 0;
}

static bool take_size(const char **at, struct operand *operand)
{
	const char *sign = strchr(*at, '@');

	if (!sign || sign - *at > 3)
		return true;
	operand->is_signed = operand_take(at, '-');
	operand->size = *(*at)++ - '0';
	operand->is_float = operand_take(at, 'f');
	return operand_take(at, '@') && __builtin_popcount(operand->size) == 1 &&
	       operand->size <= 8 && (!operand->is_float || operand->size >= sizeof(float));
}

int operand_parse(struct image *image, u64 site, const char *text, struct operand *operand)
{
	*operand = (struct operand){ 0, REGISTER_NONE, REGISTER_NONE, .scale = 1, .size = 8 };
	if (!take_size(&text, operand))
		return fail(-EINVAL, "its size is not 1, 2, 4 or 8");
	return operand_take_place(image, site, text, operand);
}

struct operand operand_in_register(u8 number)
{
	return (struct operand){ 0, number, REGISTER_NONE, .size = 8, .is_signed = true };
}

struct operand operand_on_stack(u32 word)
{
	struct operand operand = operand_in_register(REGISTER_SP);

	operand.displacement = word * sizeof(u64);
	operand.in_memory = true;
	return operand;
}
