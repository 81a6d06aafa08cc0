/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Part of bpf/uprobe.bpf.c: runs a probe's filters on the fields of a hit. It needs Linux 5.17. */
#ifndef WISP_BPF_UPROBE_FILTER_H
#define WISP_BPF_UPROBE_FILTER_H

#define FILTER_HOST struct uprobe_scratch

#include "bpf/filter.h"

static __always_inline const void *filter_code(u64 offset)
{
	const struct uprobe_shared *shared = array_item(shared_memory, 0);

	return shared ? &shared->code[at_most(offset, HIT_CODE_SIZE)] : NULL;
}

static __always_inline const u8 *hit_at(struct uprobe_scratch *scratch, u64 offset)
{
	return (const u8 *)&scratch->hit + at_most(offset, sizeof(scratch->hit) + HIT_FIELDS_MAX);
}

static __always_inline u8 filter_scratch_byte(struct uprobe_scratch *scratch, u64 offset)
{
	return *hit_at(scratch, offset);
}

/* As wisp_field_value(). */
static __always_inline u8 filter_load(struct uprobe_scratch *scratch, u32 number,
				      struct wisp_value *value)
{
	const struct hit_operand *operand = filter_code(
		scratch->filter_at + sizeof(struct hit_filter) + number * sizeof(*operand));
	u64 after, start, size, item;

	if (!operand)
		return WISP_KIND_NONE;
	after = at_most(operand->after, WISP_FIELDS_MAX - 1);
	start = scratch->ends[after] + operand->offset;
	size = operand->size ?: scratch->ends[after + 1] - start;
	if (operand->index == WISP_NO_INDEX) {
		value->integer = start;
		value->limit = size;
		return operand->scalar & WISP_SCALAR_TEXT ? WISP_KIND_TEXT : WISP_KIND_NONE;
	}
	item = operand->scalar & WISP_SCALAR_SIZE;
	if ((operand->index + 1ULL) * item > size)
		return WISP_KIND_NONE;
	if (operand->scalar & WISP_SCALAR_FLOAT)
		return WISP_KIND_REAL;
	value->integer = wisp_scalar_bits(*(u64 *)hit_at(scratch, start + operand->index * item),
					  operand->scalar);
	return wisp_integer_kind(value->integer, operand->scalar & WISP_SCALAR_SIGNED);
}

/* Whether every filter in the list at @at refuses the hit. */
__noinline int is_refused(u32 scratch_number, u32 at)
{
	struct uprobe_scratch *scratch = array_item(scratches, scratch_number);

	for (u32 i = 0; scratch && i <= HIT_FILTERS_MAX; i++) {
		const struct hit_filter *filter = filter_code(at);

		if (at == HIT_NO_FILTER)
			return true;
		scratch->filter_at = at;
		if (!filter || filter_run(scratch, filter->code_at) != FILTER_REFUSES)
			break;
		at = filter->next_at;
	}
	return false;
}

#endif
