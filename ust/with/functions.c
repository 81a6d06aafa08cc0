// SPDX-License-Identifier: MIT
/*
 * `wisp record --with functions`: the hooks that -finstrument-functions calls. Before a process's
 * first call into a file, it records where that file is, so that readers can name the addresses.
 */
#include <limits.h>
#include <link.h>
#include <sys/auxv.h>

#include <wisp/probe.h>

#include "ust/libc.h"
#include "ust/with/next.h"
#include "ust/with/own_call.h"

#define RANGES_MAX 256
#define BUILD_ID_MAX 64
#define HEX_DIGITS "0123456789abcdef"
#define MAP_FILES "/proc/self/map_files/"

WISP_EVENT(function, entry, (ptr, addr), (ptr, call_site));
WISP_EVENT(function, return, (ptr, addr));
WISP_EVENT(function, mapping, (x64, start), (u64, size), (x64, offset), (str, path),
	   (str, build_id));

/* The code that has been recorded. A range that is being written has no size yet. */
static struct range {
	uintptr_t start;
	size_t size;
} ranges[RANGES_MAX];
static u32 range_count;

static bool is_known(uintptr_t address)
{
	for (u32 i = min(READ_ONCE(range_count), RANGES_MAX); i--;) {
		size_t size = smp_load_acquire(&ranges[i].size);

		if (address - READ_ONCE(ranges[i].start) < size)
			return true;
	}
	return false;
}

static void remember(uintptr_t start, size_t size)
{
	struct range *range =
		&ranges[__atomic_fetch_add(&range_count, 1, __ATOMIC_RELAXED) % RANGES_MAX];

	WRITE_ONCE(range->size, 0);
	WRITE_ONCE(range->start, start);
	smp_store_release(&range->size, size);
}

static void forget(void)
{
	for (u32 i = 0; i < RANGES_MAX; i++)
		WRITE_ONCE(ranges[i].size, 0);
	WRITE_ONCE(range_count, 0);
}

static void find_build_id(const struct dl_phdr_info *file, const Elf64_Phdr *notes, char *hex)
{
	const u8 *at = (const u8 *)(file->dlpi_addr + notes->p_vaddr), *end = at + notes->p_memsz;

	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = (const void *)at;
		const u8 *content = at + sizeof(*note) + round_up(note->n_namesz, 4);

		at = content + round_up(note->n_descsz, 4);
		if (at > end || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof("GNU"))
			continue;
		for (u32 i = 0; i < min(note->n_descsz, BUILD_ID_MAX); i++) {
			hex[2 * i] = HEX_DIGITS[content[i] >> 4];
			hex[2 * i + 1] = HEX_DIGITS[content[i] & 15];
			hex[2 * i + 2] = '\0';
		}
	}
}

static char *put_hex(char *at, uintptr_t number)
{
	for (int shift = (63 - __builtin_clzl(number | 1)) & ~3; shift >= 0; shift -= 4)
		*at++ = HEX_DIGITS[number >> shift & 15];
	return at;
}

/*
 * Asks the kernel, which knows even after a chdir. realpath may allocate, and this thread may be
 * inside malloc.
 */
static bool find_path(const struct dl_phdr_info *file, const Elf64_Phdr *code, char *path)
{
	uintptr_t start = file->dlpi_addr + code->p_vaddr, page = getauxval(AT_PAGESZ);
	char link[sizeof(MAP_FILES) + 2 * sizeof("ffffffffffffffff")] = MAP_FILES;
	char *at = put_hex(link + strlen(MAP_FILES), start & -page);

	*at++ = '-';
	put_hex(at, round_up(start + code->p_filesz, page));
	return own_call(readlinkat, AT_FDCWD, link, path, PATH_MAX - 1) > 0 ||
	       (!*file->dlpi_name &&
		own_call(readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_MAX - 1) > 0);
}

/* The path is kept off a signal handler's stack, in memory that the malloc helper does not see. */
static void record_mapping(const struct dl_phdr_info *file, const Elf64_Phdr *code)
{
	long path = own_call(mmap, NULL, PATH_MAX, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	char build_id[2 * BUILD_ID_MAX + 1] = "";
	const char *name = *file->dlpi_name ? file->dlpi_name : (const char *)getauxval(AT_EXECFN);

	for (int i = 0; i < file->dlpi_phnum; i++)
		if (file->dlpi_phdr[i].p_type == PT_NOTE)
			find_build_id(file, &file->dlpi_phdr[i], build_id);
	if (path >= 0 && find_path(file, code, (char *)path))
		name = (char *)path;
	wisp_trace(function, mapping, file->dlpi_addr + code->p_vaddr, code->p_memsz,
		   code->p_offset, name, build_id);
	if (path >= 0)
		own_call(munmap, path, PATH_MAX);
	remember(file->dlpi_addr + code->p_vaddr, code->p_memsz);
}

static void record_if_around(const struct dl_phdr_info *file, uintptr_t address)
{
	for (int i = 0; i < file->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &file->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			record_mapping(file, segment);
	}
}

/* A library begins with its headers, at @start. The program may be in pieces, so ask the kernel. */
static void record_file(const struct link_map *loaded, const void *start, void *function)
{
	struct dl_phdr_info file = { loaded->l_addr, loaded->l_name };
	const Elf64_Ehdr *header = start;

	if (loaded == linker_files()) {
		file.dlpi_phdr = (const void *)getauxval(AT_PHDR);
		file.dlpi_phnum = getauxval(AT_PHNUM);
	} else if (!memcmp(header->e_ident, ELFMAG, SELFMAG) &&
		   header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= getauxval(AT_PAGESZ)) {
		file.dlpi_phdr = (const void *)((const u8 *)header + header->e_phoff);
		file.dlpi_phnum = header->e_phnum;
	}
	record_if_around(&file, (uintptr_t)function);
}

/* A file's code lies between its base and its dynamic section. */
static const struct link_map *file_around(void *function)
{
	const struct link_map *file = linker_files();

	while (file && ((uintptr_t)function < file->l_addr || function > (void *)file->l_ld))
		file = file->l_next;
	return file && (file->l_addr || file == linker_files()) ? file : NULL;
}

/* dl_iterate_phdr takes a lock, which may be held by a thread that waits, or that a fork left. */
static __noinline void record_file_of(void *function)
{
	const struct link_map *file;
	struct dl_find_object found;
	int error = errno;

	if (_dl_find_object && !_dl_find_object(function, &found))
		record_file(found.dlfo_link_map, found.dlfo_map_start, function);
	else if ((file = file_around(function)))
		record_file(file, (const void *)file->l_addr, function);
	errno = error;
}

EXPORT void __cyg_profile_func_enter(void *function, void *call_site);
EXPORT void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
	if (wisp_enabled(function, mapping) && unlikely(!is_known((uintptr_t)function)))
		record_file_of(function);
	wisp_trace(function, entry, function, call_site);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
	wisp_trace(function, return, function);
}

/* Another file may come to the same addresses. */
EXPORT int dlclose(void *handle)
{
	int result = NEXT(dlclose)(handle);

	forget();
	return result;
}

static __attribute__((constructor)) void start(void)
{
	libc_on_fork(forget);
}
