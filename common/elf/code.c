// SPDX-License-Identifier: MIT
/* The questions about code that are the same on every machine. */
#include "common/elf/code.h"

#include <unistd.h>

#define INSTRUCTION_SIZE_MAX 15

bool code_flow_at(const struct image *image, u64 address, struct flow *flow)
{
	u64 offset = image_offset_of(image, address, PF_X);
	u8 bytes[INSTRUCTION_SIZE_MAX];
	ssize_t size = offset == NO_PLACE ? 0 : pread(image->fd, bytes, sizeof(bytes), offset);

	return size > 0 && code_decode(bytes, size, address, flow);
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
