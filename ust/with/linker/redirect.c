// SPDX-License-Identifier: MIT
#include "ust/with/linker/redirect.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#ifdef __x86_64__
#define IS_POINTER(type) \
	((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#else
#define IS_POINTER(type) \
	((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#endif

struct header_search {
	const struct link_map *file;
	struct dl_phdr_info *headers;
};

struct work {
	const struct redirection *list;
	size_t count;
	uintptr_t lowest, highest; /* of the functions that were redirected */
	bool refused;
};

static int take_if_same(struct dl_phdr_info *each, size_t size, void *data)
{
	const struct header_search *search = data;

	for (int i = 0; i < each->dlpi_phnum; i++) {
		if (each->dlpi_addr + each->dlpi_phdr[i].p_vaddr == (uintptr_t)search->file->l_ld) {
			*search->headers =
				(struct dl_phdr_info){ each->dlpi_addr, each->dlpi_name,
						       each->dlpi_phdr, each->dlpi_phnum };
			return true;
		}
	}
	return false;
}

void file_headers(const struct link_map *file, struct dl_phdr_info *headers)
{
	headers->dlpi_phnum = 0;
	dl_iterate_phdr(take_if_same, &(struct header_search){ file, headers });
}

/* As the linker left it: the whole pages of PT_GNU_RELRO became read-only. -1 outside the file. */
static int protection_at(const struct dl_phdr_info *file, uintptr_t address, size_t page)
{
	int protection = -1;

	for (int i = 0; i < file->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &file->dlpi_phdr[i];
		uintptr_t start = file->dlpi_addr + segment->p_vaddr,
			  end = start + segment->p_memsz;

		if (segment->p_type == PT_GNU_RELRO && address >= (start & -page) &&
		    address < (end & -page))
			return PROT_READ;
		if (segment->p_type == PT_LOAD && address >= start && address < end)
			protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
				     (segment->p_flags & PF_X ? PROT_EXEC : 0);
	}
	return protection;
}

static bool overwrite(const struct link_map *file, const void *place, const void *value,
		      size_t size)
{
	size_t page = getauxval(AT_PAGESZ), length = (uintptr_t)place % page + size;
	void *start = (void *)((uintptr_t)place & -page);
	struct dl_phdr_info headers;
	int protection;

	file_headers(file, &headers);
	protection = protection_at(&headers, (uintptr_t)place, page);
	if (protection < 0 ||
	    (!(protection & PROT_WRITE) && mprotect(start, length, protection | PROT_WRITE)))
		return false;
	memcpy((void *)place, value, size);
	return protection & PROT_WRITE || !mprotect(start, length, protection);
}

static void redirect_symbol(struct work *work, const struct link_map *library,
			    const struct redirection *redirection)
{
	const Elf64_Sym *symbol = file_symbol(library, redirection->name);
	Elf64_Sym changed;

	if (!symbol || *redirection->next)
		return;
	*redirection->next = file_function(library, redirection->name);
	work->lowest = min(work->lowest, (uintptr_t)*redirection->next);
	work->highest = max(work->highest, (uintptr_t)*redirection->next);
	changed = *symbol;
	changed.st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
	changed.st_value = (uintptr_t)redirection->wrapper - library->l_addr;
	work->refused |= !overwrite(library, symbol, &changed, sizeof(changed));
}

static void redirect_pointer(struct work *work, const struct link_map *file,
			     const Elf64_Rela *relocation)
{
	const void *place = (const void *)(file->l_addr + relocation->r_offset);
	const Elf64_Sym *symbols;
	const char *name;
	uintptr_t value;

	memcpy(&value, place, sizeof(value));
	if (value < work->lowest || value > work->highest)
		return;
	symbols = file_table(file, DT_SYMTAB);
	name = (const char *)file_table(file, DT_STRTAB) +
	       symbols[ELF64_R_SYM(relocation->r_info)].st_name;
	for (const struct redirection *each = work->list; each < work->list + work->count; each++)
		if (value == (uintptr_t)*each->next && !strcmp(name, each->name))
			work->refused |= !overwrite(file, place, &each->wrapper, sizeof(value));
}

static void redirect_pointers(struct work *work, const struct link_map *file, s64 table, s64 size)
{
	const Elf64_Rela *relocations = file_table(file, table);
	size_t count = file_number(file, size) / sizeof(*relocations);

	for (size_t i = 0; i < count; i++)
		if (IS_POINTER(ELF64_R_TYPE(relocations[i].r_info)))
			redirect_pointer(work, file, &relocations[i]);
}

bool redirect(const struct link_map *library, const struct redirection *list, size_t count)
{
	struct work work = { list, count, .lowest = UINTPTR_MAX };

	for (size_t i = 0; i < count; i++)
		redirect_symbol(&work, library, &list[i]);
	for (const struct link_map *file = linker_files(); file && work.highest;
	     file = file->l_next) {
		redirect_pointers(&work, file, DT_RELA, DT_RELASZ);
		redirect_pointers(&work, file, DT_JMPREL, DT_PLTRELSZ);
	}
	return !work.refused;
}
