// SPDX-License-Identifier: MIT
#include "ust/with/linker/lookup.h"

#include <sys/auxv.h>

#define VERSION_IS_OLD 0x8000

/* glibc has the first, and musl the second. */
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak));

struct dynamic_symbols {
	const Elf64_Sym *all;
	const char *names;
	const u16 *versions; /* or NULL */
};

struct gnu_hash {
	u32 bucket_count;
	u32 first_symbol;
	u32 bloom_count;
	u32 bloom_shift;
	u64 bloom[]; /* then the buckets, then each symbol's hash */
};

struct sysv_hash {
	u32 bucket_count;
	u32 symbol_count;
};

const struct link_map *linker_files(void)
{
	return &_dl_debug_addr ? _dl_debug_addr->r_map : _r_debug.r_map;
}

size_t file_number(const struct link_map *file, s64 tag)
{
	for (const Elf64_Dyn *entry = file->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* glibc has added the file's base to these, unless they are read-only; musl has not. */
const void *file_table(const struct link_map *file, s64 tag)
{
	uintptr_t address = file_number(file, tag);

	return (const void *)(address && address < file->l_addr ? address + file->l_addr : address);
}

/* A sanitizer's strcmp does not work until it has started, for which it needs malloc. */
static bool is_same(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a == *b;
}

static bool defines(const struct dynamic_symbols *symbols, u32 index, const char *name)
{
	const Elf64_Sym *symbol = &symbols->all[index];

	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       !(symbols->versions && symbols->versions[index] & VERSION_IS_OLD) &&
	       is_same(symbols->names + symbol->st_name, name);
}

static const Elf64_Sym *find_by_hash(const struct dynamic_symbols *symbols,
				     const struct gnu_hash *table, const char *name)
{
	const u32 *buckets = (const u32 *)&table->bloom[table->bloom_count];
	const u32 *hashes = buckets + table->bucket_count;
	u32 hash = 5381, index;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (u8)*at;
	index = table->bucket_count ? buckets[hash % table->bucket_count] : 0;
	for (; index; index++) {
		if (defines(symbols, index, name))
			return &symbols->all[index];
		if (hashes[index - table->first_symbol] & 1) /* the bucket's last */
			break;
	}
	return NULL;
}

const Elf64_Sym *file_symbol(const struct link_map *file, const char *name)
{
	struct dynamic_symbols symbols = { file_table(file, DT_SYMTAB), file_table(file, DT_STRTAB),
					   file_table(file, DT_VERSYM) };
	const struct gnu_hash *gnu = file_table(file, DT_GNU_HASH);
	const struct sysv_hash *sysv = file_table(file, DT_HASH);

	if (gnu)
		return find_by_hash(&symbols, gnu, name);
	for (u32 index = 0; sysv && index < sysv->symbol_count; index++)
		if (defines(&symbols, index, name))
			return &symbols.all[index];
	return NULL;
}

void *file_function(const struct link_map *file, const char *name)
{
	const Elf64_Sym *symbol = file ? file_symbol(file, name) : NULL;
	void *address = symbol ? (void *)(file->l_addr + symbol->st_value) : NULL;

	if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(u64))address)(getauxval(AT_HWCAP));
	return address;
}

const struct link_map *linker_definer(const struct link_map *file, const char *name)
{
	while (file && (file_is_this_helper(file) || !file_symbol(file, name)))
		file = file->l_next;
	return file;
}

void *linker_next(const char *name)
{
	const struct link_map *file = linker_files();

	while (file && !file_is_this_helper(file))
		file = file->l_next;
	return file_function(linker_definer(file, name), name);
}
