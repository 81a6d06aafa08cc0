/* SPDX-License-Identifier: MIT */
/* Runs a bound filter over a probe's arguments and the thread's contexts. */
#ifndef WISP_UST_FILTER_H
#define WISP_UST_FILTER_H

#include "core/operand.h"
#include "ust/record.h"

/* A load that is wider than the probe's store would have to wait for that to retire. */
static __always_inline u64 filter_load_word(const u8 *at, u16 scalar)
{
	u32 half;

	memcpy(&half, at, sizeof(half));
	return scalar & sizeof(u64) ? argument_word(at) : half;
}

struct filter_precheck filter_make_precheck(const struct wisp_filter *filter,
					    const struct wisp_located_field *operands);

static __always_inline bool filter_rejects_at_once(const struct filter_binding *binding,
						   const u8 *arguments)
{
	const struct filter_precheck *precheck = &binding->precheck;
	s64 value = wisp_scalar_bits(
		filter_load_word(arguments + precheck->offset, precheck->scalar), precheck->scalar);

	if (precheck->scalar & WISP_SCALAR_SIGNED)
		return precheck->rejected & wisp_order_of(value, precheck->constant);
	return precheck->rejected & wisp_order_of((u64)value, (u64)precheck->constant);
}

bool filter_passes(const struct filter_binding *binding, const u8 *arguments, u32 generation,
		   const void *caller);

#endif
