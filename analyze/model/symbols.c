// SPDX-License-Identifier: MIT
#include "analyze/model/symbols.h"

#include "analyze/tally/ranges.h"
#include "analyze/write/digits.h"

struct symbols {
	struct analysis *analysis;
	VECTOR(struct ranges) kernels; /* by host */
};

static const char *hex_name(struct symbols *symbols, u64 address)
{
	char digits[DIGITS_ROOM];

	return analysis_name(symbols->analysis,
			     (struct span){ digits, put_hex(digits, address) - digits });
}

const char *symbols_user_name(struct symbols *symbols, const struct thread *thread, u64 address)
{
	return hex_name(symbols, address);
}

const char *symbols_kernel_name(struct symbols *symbols, u32 host, u64 address)
{
	const struct range *range = ranges_find(vector_reach(&symbols->kernels, host), address, 1);

	return range ? range->value : hex_name(symbols, address);
}

static void take_kernel_symbol(void *state, const struct hit *hit)
{
	struct symbols *symbols = state;
	struct ranges *kernel = vector_reach(&symbols->kernels, hit->thread->host);

	ranges_add(kernel, hit_integer(hit, 0), hit_integer(hit, 1), (void *)hit_name(hit, 2));
}

struct symbols *symbols_new(struct analysis *analysis)
{
	static const struct handler handlers[] = {
		{ "lttng_statedump_kernel_symbol",
		  take_kernel_symbol,
		  { "addr", "size", "name" },
		  true },
		{},
	};
	struct symbols *symbols = analysis_alloc(analysis, sizeof(*symbols));

	symbols->analysis = analysis;
	analysis_listen(analysis, handlers, symbols);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	vector_for_each(kernel, &symbols->kernels)
		ranges_free(kernel);
	free(symbols->kernels.items);
}
