// SPDX-License-Identifier: MIT
#include "ust/clock.h"

#include <elf.h>
#include <sys/auxv.h>

#include "ust/system.h"

typedef int clock_reader(clockid_t clock, struct timespec *now);

static clock_reader *read_clock = clock_gettime;
static s64 offset;

/* The vDSO is linked at 0, and nothing relocates it. */
static const void *vdso_table(const char *vdso, s64 tag)
{
	const Elf64_Ehdr *header = (const void *)vdso;
	const Elf64_Phdr *segments = (const void *)(vdso + header->e_phoff);

	for (const Elf64_Phdr *part = segments; part < segments + header->e_phnum; part++)
		for (const Elf64_Dyn *entry = (const void *)(vdso + part->p_offset);
		     part->p_type == PT_DYNAMIC && part->p_vaddr == part->p_offset && entry->d_tag;
		     entry++)
			if (entry->d_tag == tag)
				return vdso + entry->d_un.d_ptr;
	return NULL;
}

static clock_reader *find_in_vdso(void)
{
	const char *vdso = (const char *)getauxval(AT_SYSINFO_EHDR);
	const u32 *hash = vdso ? vdso_table(vdso, DT_HASH) : NULL;
	const Elf64_Sym *symbols = hash ? vdso_table(vdso, DT_SYMTAB) : NULL;

	for (u32 i = 0; symbols && i < hash[1]; i++) {
		const char *name = (const char *)vdso_table(vdso, DT_STRTAB) + symbols[i].st_name;

		if (!strcmp(name, "__vdso_clock_gettime") ||
		    !strcmp(name, "__kernel_clock_gettime"))
			return (clock_reader *)(vdso + symbols[i].st_value);
	}
	return NULL;
}

void clock_set_up(void)
{
	char offsets[WISP_TIME_OFFSETS_BYTES];
	int saved = errno;

	WRITE_ONCE(read_clock, find_in_vdso() ?: clock_gettime);
	errno = saved;
	if (!system_read(WISP_TIME_OFFSETS, offsets, sizeof(offsets)))
		WRITE_ONCE(offset, wisp_monotonic_offset(offsets));
}

u64 clock_monotonic(void)
{
	struct timespec now;

	READ_ONCE(read_clock)(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec - READ_ONCE(offset);
}
