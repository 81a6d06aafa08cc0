// SPDX-License-Identifier: MIT
#include "common/elf/bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/base/order.h"
#include "core/registers.h"
#include "core/cursor.h"

/* How assemblers write a function's start. Entries that have it otherwise are left out. */
#define USUAL_ENCODING (DW_EH_PE_pcrel | DW_EH_PE_sdata4)

void bounds_free(struct bounds *bounds)
{
	dwarf_cfi_end(bounds->frames);
	free(bounds->described.items);
}

/* A signal trampoline's entry, 'S', starts a byte before its code, and so bounds nothing. */
static bool is_usable(const Dwarf_CIE *common)
{
	struct cursor data = cursor_over(common->augmentation_data, common->augmentation_data_size);

	if (*common->augmentation != 'z' || strchr(common->augmentation, 'S'))
		return false;
	for (const char *letter = common->augmentation + 1; *letter; letter++) {
		u8 encoding = cursor_get(&data, u8);

		if (*letter == 'R')
			return encoding == USUAL_ENCODING;
		if (*letter == 'P')
			cursor_take(&data, (encoding & 7) == DW_EH_PE_udata4 ? 4 : 8);
		else if (*letter != 'L')
			break;
	}
	return false;
}

static void add_entry(struct bounds *bounds, Elf_Data *data, u64 address, const Dwarf_FDE *entry)
{
	struct cursor fields = cursor_over(entry->start, entry->end - entry->start);
	u64 start = address + (entry->start - (const u8 *)data->d_buf) + cursor_get(&fields, s32);
	u32 size = cursor_get(&fields, u32);
	Dwarf_CFI_Entry common;
	Dwarf_Off next;

	if (fields.failed || !size ||
	    dwarf_next_cfi(bounds->image->header.e_ident, data, true, entry->CIE_pointer, &next,
			   &common) ||
	    !dwarf_cfi_cie_p(&common) || !is_usable(&common.cie))
		return;
	if (bounds->described.count)
		bounds->described.items[bounds->described.count - 1].successor = start;
	*vector_add(&bounds->described) =
		(struct extent){ start, size, 0, !!strchr(common.cie.augmentation, 'L') };
}

static void load(struct bounds *bounds)
{
	const struct image *image = bounds->image;
	Dwarf_CFI_Entry entry;
	GElf_Shdr header;
	Elf_Data *data;

	if (bounds->loaded)
		return;
	bounds->loaded = true;
	bounds->frames = dwarf_getcfi_elf(image->elf);
	data = elf_rawdata(image_section(image, ".eh_frame", &header), NULL);
	for (Dwarf_Off at = 0, next;
	     data && data->d_buf &&
	     !dwarf_next_cfi(image->header.e_ident, data, true, at, &next, &entry) && next > at;
	     at = next)
		if (!dwarf_cfi_cie_p(&entry))
			add_entry(bounds, data, header.sh_addr, &entry.fde);
	vector_sort(&bounds->described, compare_u64);
}

struct extent *bounds_described(struct bounds *bounds, u64 address)
{
	size_t count;

	load(bounds);
	count = vector_count_up_to(&bounds->described, address);
	if (!count || !extent_has(&bounds->described.items[count - 1], address))
		return NULL;
	return &bounds->described.items[count - 1];
}

bool bounds_find(struct bounds *bounds, u64 address, struct extent *extent)
{
	const struct symbol *symbol = image_function_at(bounds->image, address);
	const struct extent *described = bounds_described(bounds, address);

	*extent = described ? *described : (struct extent){};
	if (symbol && symbol->size) {
		extent->start = symbol->address;
		extent->size = symbol->size;
	}
	return extent->size;
}

enum frame_state bounds_frame_at(struct bounds *bounds, u64 address)
{
	autofree Dwarf_Frame *frame = NULL;
	Dwarf_Op *steps;
	size_t count;

	load(bounds);
	if (dwarf_cfi_addrframe(bounds->frames, address, &frame) ||
	    dwarf_frame_cfa(frame, &steps, &count) || !count)
		return FRAME_UNKNOWN;
	if (count == 1 && steps->atom == DW_OP_bregx && steps->number == REGISTER_SP &&
	    steps->number2 == CALL_PUSHES)
		return FRAME_NONE;
	return FRAME_BUILT;
}
