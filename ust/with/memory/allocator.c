// SPDX-License-Identifier: MIT
#include "ust/with/memory/allocator.h"

#include <errno.h>
#include <sys/auxv.h>

#include "ust/with/linker/redirect.h"
#include "ust/with/memory/events.h"
#include "ust/with/memory/extensions.h"

#define CODE_RANGES_MAX 16

/* The process has an allocator in this file whose calls are not all recorded. */
WISP_EVENT(libc, unseen_allocator, (str, path));

typedef int hook_installer(void (*on_malloc)(void *block, size_t size),
			   void (*on_free)(void *block));

u32 allocator_kind;
__thread struct allocator_calls calls __attribute__((tls_model("initial-exec")));

static struct code_range {
	uintptr_t start;
	size_t size;
	bool is_allocator;
} ranges[CODE_RANGES_MAX];
static u32 range_count;
static const struct link_map *unseen;

static const struct code_range *range_around(const void *code)
{
	for (u32 i = smp_load_acquire(&range_count); i--;)
		if ((uintptr_t)code - ranges[i].start < ranges[i].size)
			return &ranges[i];
	return NULL;
}

bool allocator_has_code(const void *code)
{
	const struct code_range *range = range_around(code);

	return range && range->is_allocator;
}

bool allocator_may_call_from(const void *code)
{
	return range_around(code);
}

static void add_code(const struct link_map *file, bool is_allocator)
{
	struct dl_phdr_info headers;

	file_headers(file, &headers);
	for (int i = 0; i < headers.dlpi_phnum && range_count < CODE_RANGES_MAX; i++) {
		const Elf64_Phdr *segment = &headers.dlpi_phdr[i];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		ranges[range_count] = (struct code_range){ file->l_addr + segment->p_vaddr,
							   segment->p_memsz, is_allocator };
		smp_store_release(&range_count, range_count + 1);
	}
}

/* libc's other ways to allocate all go through the functions that the helper exports. */
static void wrap_allocators(const struct link_map *helper)
{
	const struct link_map *file = helper;
	int error = errno;

	add_code(helper, false);
	while ((file = linker_definer(file->l_next, "malloc"))) {
		bool is_libc = file_symbol(file, "__errno_location");

		add_code(file, !is_libc);
		if (!is_libc && !extensions_redirect(file))
			unseen = file;
	}
	errno = error;
}

static void on_sanitizer_malloc(void *block, size_t size)
{
	record_malloc(size, block);
}

static void on_sanitizer_free(void *block)
{
	record_free(block);
}

void allocator_detect(void)
{
	const struct link_map *first, *file = linker_files();
	u32 unknown = ALLOCATOR_UNKNOWN;
	hook_installer *install;

	if (READ_ONCE(allocator_kind))
		return;
	first = linker_definer(file, "malloc");
	install = file_function(first, "__sanitizer_install_malloc_and_free_hooks");
	if (!__atomic_compare_exchange_n(&allocator_kind, &unknown,
					 install ? ALLOCATOR_SANITIZER : ALLOCATOR_ORDINARY, false,
					 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		return;
	while (file != first && !file_is_this_helper(file))
		file = file->l_next;
	if (install ? !install(on_sanitizer_malloc, on_sanitizer_free) : file == first)
		unseen = first;
	else if (!install)
		wrap_allocators(file);
}

static __attribute__((constructor)) void start(void)
{
	allocator_detect();
	if (unseen)
		wisp_trace(libc, unseen_allocator,
			   unseen == linker_files() ? (const char *)getauxval(AT_EXECFN) :
						      unseen->l_name);
}
