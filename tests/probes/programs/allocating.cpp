// SPDX-License-Identifier: MIT
/*
 * Gets memory in every way that its allocator has: of each, one block that it gives back and one
 * that it keeps. It prints how many bytes that was. As a plug-in, it does so when it is loaded.
 */
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <malloc.h>
#include <new>

#define WEAK extern "C" __attribute__((weak))

WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *old, size_t size, int flags);
WEAK void sdallocx(void *block, size_t size, int flags);
WEAK void *tc_new(size_t size);
WEAK void *tc_calloc(size_t count, size_t size);
WEAK void tc_delete(void *block);
WEAK void tc_free_sized(void *block, size_t size);
WEAK void *mi_zalloc_aligned(size_t size, size_t alignment);
WEAK void *mi_reallocn(void *old, size_t count, size_t size);
WEAK void mi_free(void *block);
WEAK void *mi_heap_new();
WEAK void *mi_heap_malloc(void *heap, size_t size);
WEAK void mi_heap_destroy(void *heap);

static const size_t size = 3 << 20; /* far more than the runtime takes for itself */
static const std::align_val_t wide{ 256 };
static size_t allocated, kept;
static void *volatile block;
static char *reserve;

#define TRY(get, give_back) \
	(block = get, give_back, block = get, assert(block), allocated += 2 * size, kept += size)

static void use_standard_ways()
{
	TRY(operator new(size), operator delete(block));
	TRY(operator new[](size), operator delete[](block, size));
	TRY(operator new(size, std::nothrow), operator delete(block, size));
	TRY(operator new[](size, wide), operator delete[](block, wide));
	TRY(operator new(size, wide, std::nothrow), operator delete(block, size, wide));
	TRY(calloc(3, size / 3), free(block));
	TRY(reallocarray(malloc(1), 3, size / 3), free(block));
	TRY(aligned_alloc(4096, size), free(block));
}

static void use_own_ways()
{
	auto found = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "tc_malloc");

	printf("%s%s%s%s", mallocx ? "jemalloc " : "", tc_new ? "tcmalloc " : "",
	       found ? "by-name " : "", mi_free ? "mimalloc " : "");
	if (mallocx)
		TRY(rallocx(mallocx(1, 0), size, 0), sdallocx(block, size, 0));
	if (tc_new) {
		TRY(tc_new(size), tc_delete(block));
		TRY(tc_calloc(3, size / 3), tc_free_sized(block, size));
		TRY(found(size), free(block));
	}
	if (mi_free) {
		void *heap = mi_heap_new();

		TRY(mi_zalloc_aligned(size, 64), mi_free(block));
		TRY(mi_reallocn(malloc(1), 3, size / 3), mi_free(block));
		block = mi_heap_malloc(heap, size);
		allocated += size;
		mi_heap_destroy(heap);
	}
}

/* Debian's mimalloc is built as C, and aborts where it should throw. */
static void run_out()
{
	volatile size_t too_much = size_t(1) << 60;

	reserve = new char[size];
	allocated += size;
	std::set_new_handler([] {
		printf("handled ");
		std::set_new_handler(nullptr);
		delete[] reserve;
	});
	try {
		block = operator new(too_much);
	} catch (const std::bad_alloc &) {
		printf("thrown ");
	}
	assert(!operator new(too_much, std::nothrow));
}

#ifdef PLUG_IN
__attribute__((constructor)) static void loaded()
#else
int main()
#endif
{
	use_own_ways();
	if (!mi_free)
		run_out();
	use_standard_ways();
	printf("%zu %zu\n", allocated, kept);
}
