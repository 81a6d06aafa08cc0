// SPDX-License-Identifier: MIT
/*
 * A registry in shared memory: the start of its index, then its heap. Ids come in order, and no
 * more is read than the heap can hold.
 * Covers: consumerd/source/program/users
 */
#include <sys/mman.h>
#include <unistd.h>

#include "common/elf/events.h"
#include "consumerd/source/program/users.h"
#include "tests/fuzz/fuzz.h"

struct reading {
	struct program_events events;
	u32 count;
	size_t bytes;
};

static void visit(u32 id, const void *bytes, size_t size, void *data)
{
	struct reading *reading = data;

	reading->bytes += size;
	require(id == reading->count++ && reading->bytes <= WISP_REGISTRY_HEAP);
	program_events_add(&reading->events, bytes, size);
}

void fuzz(struct cursor input)
{
	size_t size = cursor_get(&input, u8) * sizeof(u64);
	autofree u64 *index = take_bytes(&input, size);
	autoclose int fd = memfd_create("registry", MFD_CLOEXEC);
	struct reading reading = {};

	require(pwrite(fd, index, size, offsetof(struct wisp_registry, index)) >= 0);
	require(pwrite(fd, input.at, input.left, offsetof(struct wisp_registry, heap)) >= 0);
	registry_read(&(struct registry_reader){ fd }, visit, &reading);
	program_events_free(&reading.events);
}
