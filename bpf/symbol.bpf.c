// SPDX-License-Identifier: MIT OR GPL-2.0
/* Has the kernel name one address. It is never attached: the daemon runs it, with the address. */
#include "bpf/program.h"
#include "bpf/symbol.h"

MAP(answer, ARRAY, u32, struct symbol_text, 1, 0);

SEC("raw_tracepoint")
int name_address(struct bpf_raw_tracepoint_args *context)
{
	static const char format[] = "%pS";
	u64 address = context->args[0];
	struct symbol_text *symbol = array_item(answer, 0);

	return !symbol || bpf_snprintf(symbol->text, sizeof(symbol->text), format, &address,
				       sizeof(address)) < 0;
}
