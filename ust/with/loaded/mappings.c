// SPDX-License-Identifier: MIT
#include "ust/with/loaded/mappings.h"

#include <limits.h>
#include <link.h>
#include <sys/auxv.h>

#include "core/shm.h"
#include "ust/libc.h"
#include "ust/with/next.h"
#include "ust/with/own_call.h"

#define PAGE_MIN (1UL << MAPPINGS_PAGE_BITS)
#define RANGES_MAX 256
#define BUILD_ID_MAX 64
#define HEX_DIGITS "0123456789abcdef"
#define MAP_FILES "/proc/self/map_files/"

u32 mappings_renewals;
u64 mappings_cache[1 << MAPPINGS_CACHE_BITS];

/* The segments that have been recorded, and when. One that is being written has no size yet. */
static struct recorded_range {
	uintptr_t start;
	size_t size;
	u32 epoch;
} ranges[RANGES_MAX];
static u32 range_count;

/* A thread that finds this free need not map a buffer of its own. */
static char spare_path[PATH_MAX];
static bool spare_path_taken;

void mappings_renew(void)
{
	__atomic_fetch_add(&mappings_renewals, 1, __ATOMIC_RELEASE);
}

static struct recorded_range *find_range(uintptr_t start, size_t size)
{
	for (u32 i = min(READ_ONCE(range_count), RANGES_MAX); i--;)
		if (smp_load_acquire(&ranges[i].size) == size &&
		    READ_ONCE(ranges[i].start) == start)
			return &ranges[i];
	return NULL;
}

static void remember(uintptr_t start, size_t size, u32 epoch)
{
	struct recorded_range *range = find_range(start, size);

	if (!range) {
		range = &ranges[__atomic_fetch_add(&range_count, 1, __ATOMIC_RELAXED) % RANGES_MAX];
		WRITE_ONCE(range->size, 0);
	}
	smp_store_release(&range->start, start);
	smp_store_release(&range->epoch, epoch);
	smp_store_release(&range->size, size);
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

static bool read_mapped_path(uintptr_t start, size_t size, char *path)
{
	char link[sizeof(MAP_FILES) + 2 * sizeof("ffffffffffffffff")] = MAP_FILES;
	uintptr_t page = getauxval(AT_PAGESZ);
	char *at = wisp_put_number(link + strlen(MAP_FILES), start & -page, 16);

	*at++ = '-';
	wisp_put_number(at, round_up(start + size, page), 16);
	return own_call(readlinkat, AT_FDCWD, link, path, PATH_MAX - 1) > 0;
}

/*
 * Asks the kernel, which knows even after a chdir. realpath may allocate, and this thread may be
 * inside malloc. The kernel wants a mapping's exact bounds, and the linker splits the data to
 * protect a part of it, so the question is always about the code.
 */
static bool find_path(const struct dl_phdr_info *file, char *path)
{
	for (int i = 0; i < file->dlpi_phnum; i++) {
		const Elf64_Phdr *code = &file->dlpi_phdr[i];

		if (code->p_type == PT_LOAD && code->p_flags & PF_X &&
		    read_mapped_path(file->dlpi_addr + code->p_vaddr, code->p_filesz, path))
			return true;
	}
	return !*file->dlpi_name &&
	       own_call(readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_MAX - 1) > 0;
}

/* It is kept off a signal handler's stack, in memory that the malloc helper does not see. */
static char *get_path_buffer(void)
{
	long buffer;

	if (!__atomic_exchange_n(&spare_path_taken, true, __ATOMIC_ACQUIRE))
		return memset(spare_path, 0, PATH_MAX);
	buffer = own_call(mmap, NULL, PATH_MAX, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	return buffer < 0 ? NULL : (char *)buffer;
}

static void put_path_buffer(char *buffer)
{
	if (buffer == spare_path)
		smp_store_release(&spare_path_taken, false);
	else if (buffer)
		own_call(munmap, buffer, PATH_MAX);
}

static void record_segment(const struct dl_phdr_info *file, const Elf64_Phdr *segment)
{
	char build_id[2 * BUILD_ID_MAX + 1] = "", *path = get_path_buffer();
	struct loaded_segment mapping = {
		.start = file->dlpi_addr + segment->p_vaddr,
		.size = segment->p_memsz,
		.address = segment->p_vaddr,
		.offset = segment->p_offset,
		.path = *file->dlpi_name ? file->dlpi_name : (const char *)getauxval(AT_EXECFN),
		.build_id = build_id,
	};

	for (int i = 0; i < file->dlpi_phnum; i++)
		if (file->dlpi_phdr[i].p_type == PT_NOTE)
			find_build_id(file, &file->dlpi_phdr[i], build_id);
	if (path && find_path(file, path))
		mapping.path = path;
	helper_record_mapping(&mapping);
	put_path_buffer(path);
}

/* By whole pages, as the cache answers: musl's heap starts in what segments leave of theirs. */
static bool cover_in_file(const struct dl_phdr_info *file, uintptr_t page, u32 epoch)
{
	bool inside = false;

	for (int i = 0; i < file->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &file->dlpi_phdr[i];
		uintptr_t start = file->dlpi_addr + segment->p_vaddr;
		const struct recorded_range *range;

		if (segment->p_type != PT_LOAD || page + PAGE_MIN <= start ||
		    page >= start + segment->p_memsz)
			continue;
		inside = true;
		range = find_range(start, segment->p_memsz);
		if (range && smp_load_acquire(&range->epoch) == epoch)
			continue;
		record_segment(file, segment);
		remember(start, segment->p_memsz, epoch);
	}
	return inside;
}

/* Its headers need not be at its start, and it may be in pieces. */
static bool cover_in_program(uintptr_t page, u32 epoch)
{
	static const Elf64_Phdr *headers;
	static u16 count;
	const struct link_map *loaded = linker_files();

	if (!smp_load_acquire(&headers)) {
		WRITE_ONCE(count, getauxval(AT_PHNUM));
		smp_store_release(&headers, (const Elf64_Phdr *)getauxval(AT_PHDR));
	}
	return cover_in_file(&(struct dl_phdr_info){ loaded->l_addr, loaded->l_name,
						     READ_ONCE(headers), READ_ONCE(count) },
			     page, epoch);
}

/* A library that was linked for an address of its own has nothing at its base. */
static bool starts_at_base(const struct link_map *loaded)
{
	static const s64 first_tables[] = { DT_GNU_HASH, DT_HASH, DT_SYMTAB };

	for (size_t i = 0; i < ARRAY_SIZE(first_tables); i++)
		if (file_number(loaded, first_tables[i]) - 1 < PAGE_MIN)
			return true;
	return false;
}

/*
 * The only library that can hold @page, and where it begins. dl_iterate_phdr takes a lock, which
 * may be held by a thread that waits, or that a fork left. musl has no _dl_find_object, but never
 * unloads a file, so its list is safe to walk.
 */
static const struct link_map *find_library(uintptr_t page, const Elf64_Ehdr **header)
{
	const struct link_map *nearest = NULL;
	struct dl_find_object found;

	if (_dl_find_object) {
		if (_dl_find_object((void *)page, &found) || found.dlfo_link_map == linker_files())
			return NULL;
		*header = found.dlfo_map_start;
		return found.dlfo_link_map;
	}
	for (const struct link_map *each = linker_files(); (each = READ_ONCE(each->l_next));)
		if (each->l_addr <= page && (!nearest || each->l_addr > nearest->l_addr))
			nearest = each;
	if (!nearest || !starts_at_base(nearest))
		return NULL;
	*header = (const void *)nearest->l_addr;
	return nearest;
}

static void cover(uintptr_t page, u32 epoch)
{
	const struct link_map *loaded;
	const Elf64_Ehdr *header;

	if (cover_in_program(page, epoch))
		return;
	loaded = find_library(page, &header);
	if (loaded && !memcmp(header->e_ident, ELFMAG, SELFMAG) &&
	    header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= PAGE_MIN)
		cover_in_file(&(struct dl_phdr_info){ loaded->l_addr, loaded->l_name,
						      (const void *)header + header->e_phoff,
						      header->e_phnum },
			      page, epoch);
}

void mappings_look_up(uintptr_t code, uintptr_t data, u32 epoch)
{
	int error = errno;

	cover(code & -PAGE_MIN, epoch);
	if (data != code)
		cover(data & -PAGE_MIN, epoch);
	errno = error;
}

static bool is_unloaded(uintptr_t address)
{
	struct dl_find_object found;

	return _dl_find_object && _dl_find_object((void *)address, &found);
}

/* Another file, or the heap, may come to the same addresses. */
EXPORT int dlclose(void *handle)
{
	int result = NEXT(dlclose)(handle);

	for (u32 i = min(READ_ONCE(range_count), RANGES_MAX); i--;) {
		size_t size = smp_load_acquire(&ranges[i].size);
		uintptr_t start = READ_ONCE(ranges[i].start);

		if (size && is_unloaded(start) && compare_and_swap(&ranges[i].size, &size, 0))
			helper_record_unmapping(start, size);
	}
	mappings_renew();
	return result;
}

static __attribute__((constructor)) void start(void)
{
	libc_on_fork(NULL, mappings_renew);
}
