// SPDX-License-Identifier: MIT
/* The questions about code that are the same on every architecture. */
#include "common/elf/code.h"

#define INSTRUCTION_SIZE_MAX 15

bool code_flow_at(const struct image *image, u64 address, struct flow *flow)
{
	u8 bytes[INSTRUCTION_SIZE_MAX];
	size_t size = image_read(image, address, PF_X, bytes, sizeof(bytes));

	return size && code_decode(bytes, size, address, flow);
}

static bool is_in_section(const struct image *image, const char *name, u64 address)
{
	GElf_Shdr header;

	return image_section(image, name, &header) && address - header.sh_addr < header.sh_size;
}

bool code_is_in_text(const struct image *image, u64 address)
{
	return is_in_section(image, ".text", address);
}

bool code_is_in_plt(const struct image *image, u64 address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	if (code_is_in_text(image, address))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (is_in_section(image, names[i], address))
			return true;
	return false;
}
