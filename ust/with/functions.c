// SPDX-License-Identifier: MIT
/*
 * `wisp record --with functions`: the hooks that -finstrument-functions calls. Before a process's
 * first call into a file, it records where that file is, so that readers can name the addresses.
 */
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <wisp/probe.h>

#include "ust/libc.h"

#define FUNCTIONS(each) each(dlclose)
#include "ust/with/next.h"

#define RANGES_MAX 256
#define BUILD_ID_MAX 64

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
	const char *digits = "0123456789abcdef";

	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = (const void *)at;
		const u8 *content = at + sizeof(*note) + round_up(note->n_namesz, 4);

		at = content + round_up(note->n_descsz, 4);
		if (at > end || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof("GNU"))
			continue;
		for (u32 i = 0; i < min(note->n_descsz, BUILD_ID_MAX); i++) {
			hex[2 * i] = digits[content[i] >> 4];
			hex[2 * i + 1] = digits[content[i] & 15];
			hex[2 * i + 2] = '\0';
		}
	}
}

/* The path is kept off a signal handler's stack, in memory that the malloc helper does not see. */
static void record_mapping(const struct dl_phdr_info *file, const Elf64_Phdr *code)
{
	char *path = (char *)syscall(SYS_mmap, NULL, PATH_MAX, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	char build_id[2 * BUILD_ID_MAX + 1] = "";
	const char *name = *file->dlpi_name ? file->dlpi_name : "/proc/self/exe";

	for (int i = 0; i < file->dlpi_phnum; i++)
		if (file->dlpi_phdr[i].p_type == PT_NOTE)
			find_build_id(file, &file->dlpi_phdr[i], build_id);
	if (path != MAP_FAILED && realpath(name, path))
		name = path;
	wisp_trace(function, mapping, file->dlpi_addr + code->p_vaddr, code->p_memsz,
		   code->p_offset, name, build_id);
	if (path != MAP_FAILED)
		syscall(SYS_munmap, path, PATH_MAX);
	remember(file->dlpi_addr + code->p_vaddr, code->p_memsz);
}

static int record_if_around(struct dl_phdr_info *file, size_t size, void *address)
{
	for (int i = 0; i < file->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &file->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			record_mapping(file, segment);
			return true;
		}
	}
	return false;
}

/* A library begins with its headers. The program may be found in pieces, so ask the kernel. */
static bool find_headers(const struct dl_find_object *found, struct dl_phdr_info *file)
{
	const Elf64_Ehdr *header = found->dlfo_map_start;

	file->dlpi_addr = found->dlfo_link_map->l_addr;
	file->dlpi_name = found->dlfo_link_map->l_name;
	if (!*file->dlpi_name) {
		file->dlpi_phdr = (const void *)getauxval(AT_PHDR);
		file->dlpi_phnum = getauxval(AT_PHNUM);
		return true;
	}
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) ||
	    header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > getauxval(AT_PAGESZ))
		return false;
	file->dlpi_phdr = (const void *)((const u8 *)header + header->e_phoff);
	file->dlpi_phnum = header->e_phnum;
	return true;
}

/* glibc's dl_iterate_phdr takes a lock, which a child of fork can inherit held. */
static __noinline void record_file_of(void *function)
{
	struct dl_phdr_info file = {};
	struct dl_find_object found;
	int error = errno;

	if (!_dl_find_object || _dl_find_object(function, &found) || !find_headers(&found, &file) ||
	    !record_if_around(&file, sizeof(file), function))
		dl_iterate_phdr(record_if_around, function);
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
