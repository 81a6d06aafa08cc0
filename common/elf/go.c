// SPDX-License-Identifier: MIT
#include "common/elf/go.h"

#include "common/base/text.h"
#include "common/elf/code.h"
#include "core/glob.h"

#define CHECK_INSTRUCTIONS_MAX 10
#define SPILLS_MAX 48 /* of every register that can hold an argument */

/* Where there are two conventions, the linker adds this to the names that keep the older one. */
#define STACK_SUFFIX ".abi0"

struct go_text go_text_of(struct image *image)
{
	const struct symbol *start = image_symbol_named(image, "runtime.text");
	const struct symbol *end = start ? image_symbol_named(image, "runtime.etext") : NULL;

	if (!end)
		return (struct go_text){};
	return (struct go_text){ start->address, end->address,
				 !!image_symbol_named(image, "runtime.morestack" STACK_SUFFIX) };
}

/* Go's own linker puts C's functions among Go's, but their names have no package. */
enum convention go_convention(const struct go_text *text, const struct symbol *function)
{
	if (!function || function->address < text->start || function->address >= text->end ||
	    !strchr(function->name, '.'))
		return CONVENTION_C;
	if (!text->uses_registers || wisp_glob("*" STACK_SUFFIX, function->name))
		return CONVENTION_GO_STACK;
	return CONVENTION_GO;
}

static bool grows_stack(struct image *image, u64 at)
{
	const struct symbol *callee;
	struct flow flow;

	for (int i = 0; i < SPILLS_MAX && code_flow_at(image, at, &flow); i++, at += flow.size) {
		if (flow.kind == FLOW_ON || flow.kind == FLOW_PADDING)
			continue;
		callee = flow.kind == FLOW_CALL ? image_function_at(image, flow.target) : NULL;
		return callee && string_after(callee->name, "runtime.morestack");
	}
	return false;
}

u64 go_skip_stack_check(struct image *image, u64 start)
{
	struct flow flow;
	u64 at = start;

	for (int i = 0; i < CHECK_INSTRUCTIONS_MAX && code_flow_at(image, at, &flow); i++) {
		at += flow.size;
		if (flow.kind == FLOW_JUMP && grows_stack(image, flow.target))
			start = at;
		else if (flow.kind != FLOW_ON && flow.kind != FLOW_PADDING)
			break;
	}
	return start;
}
