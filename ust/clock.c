// SPDX-License-Identifier: MIT
#include "ust/clock.h"

#include <sys/auxv.h>

#include "ust/system.h"
#include "ust/with/linker/lookup.h"

typedef int clock_reader(clockid_t clock, struct timespec *now);

static clock_reader *read_clock = clock_gettime;
static s64 offset;

/* A static program's vDSO is in no list of loaded files. It is linked at 0, and not relocated. */
static clock_reader *find_in_vdso(void)
{
	struct link_map vdso = { .l_addr = getauxval(AT_SYSINFO_EHDR) };
	const Elf64_Ehdr *header = (const void *)vdso.l_addr;

	for (int i = 0; header && i < header->e_phnum; i++) {
		const Elf64_Phdr *part = (const Elf64_Phdr *)(vdso.l_addr + header->e_phoff) + i;

		if (part->p_type == PT_DYNAMIC && part->p_vaddr == part->p_offset)
			vdso.l_ld = (void *)(vdso.l_addr + part->p_offset);
	}
	return file_function(&vdso, "__vdso_clock_gettime") ?:
		       file_function(&vdso, "__kernel_clock_gettime");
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
