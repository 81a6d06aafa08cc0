// SPDX-License-Identifier: MIT
#include "ust/sandbox.h"

#include <stdlib.h>

#include "ust/arch.h"
#include "ust/buffer.h"
#include "ust/inherited.h"
#include "ust/route.h"
#include "ust/system.h"
#include "ust/thread.h"

/* Gives memory to every sub-buffer. Of claimed rings, it fills only the first level. */
static void fill(struct mapped_buffer *buffer)
{
	if (buffer_open_ring(buffer, buffer->handles) ||
	    system_populate(&buffer->file->registry, sizeof(buffer->file->registry)))
		return;
	WRITE_ONCE(buffer->registry_backed, true);
	WRITE_ONCE(buffer->file->silent_writers, true);
	for (struct ring_handle *handle = buffer->handles;
	     handle < buffer->handles + buffer->geometry.cpus; handle++) {
		for (u64 at = 0; at <= buffer->data_mask && !buffer_open_ring(buffer, handle);
		     at += buffer->subbuf_size)
			buffer_open_record(buffer, handle, at, buffer->subbuf_size);
		buffer_ring_doorbell(buffer, handle, WISP_BELL_BATCH);
	}
}

static void prepare_channel(u32 slot, const struct wisp_shm_channel *channel, u32 generation)
{
	struct mapped_buffer *buffer = buffer_attach(slot, WISP_RINGS_RSEQ, channel);

	if (!thread_find_rseq())
		buffer = buffer_attach(slot, WISP_RINGS_CLAIMED, channel);
	if (!buffer || buffer->partly_mapped)
		return;
	if (!buffer_pin(buffer, buffer->handles, slot, generation))
		fill(buffer);
	buffer_unpin(buffer->handles);
}

static void prepare(bool will_record)
{
	struct wisp_shm_channel channel;
	int saved = errno;
	u32 generation;

	if (!process_get())
		return;
	process_expect_rules();
	arena_commit();
	thread_remember_contexts();
	do {
		generation = process_generation();
		for (u32 slot = 0; will_record && slot < SLOTS; slot++)
			if (route_read_channel(slot, &channel))
				prepare_channel(slot, &channel, generation);
	} while (generation != process_generation());
	errno = saved;
}

/*
 * To expand a token in the preload that `wisp record` gave, the dynamic linker calls readlink,
 * which a filter may kill the next program for. Without the token, the path is this library's too.
 */
static void simplify_preload(void)
{
	static const char folder[] = "/before-libasan.so/", token[] = "${PLATFORM}";
	char *at = getenv("LD_PRELOAD");

	if (seccomp_allows(&(struct syscall){ ARCH_READLINK }))
		return;
	while (at && (at = strstr(at, folder))) {
		at += strlen(folder);
		if (!strncmp(at, token, strlen(token)))
			memset(at, '/', strlen(token));
	}
}

static struct sandbox forbid_syscalls(void)
{
	struct sandbox sandbox = { .forbade_syscalls = !thread.no_syscalls };

	thread.no_syscalls = true;
	return sandbox;
}

struct sandbox sandbox_expect_filter(const struct sock_fprog *filter, bool for_all_threads)
{
	struct sandbox sandbox = {};

	if (!system_can_read(filter, sizeof(*filter)) || !filter->len ||
	    filter->len > BPF_MAXINSNS ||
	    !system_can_read(filter->filter, filter->len * sizeof(*filter->filter)))
		return sandbox;
	inherited_filters_announce(filter);
	/* A child of vfork shares this memory with its parent, which does not get the filter. */
	if (thread.vforked) {
		sandbox = forbid_syscalls();
	} else {
		/* Setting up later would take this filter for an inherited one. */
		if (process_get() && !seccomp_allows_all_needed(filter))
			prepare(true);
		sandbox.filter = seccomp_obey(filter);
	}
	simplify_preload();
	if (for_all_threads)
		seccomp_wait_for_calls();
	return sandbox;
}

struct sandbox sandbox_expect_strict_mode(void)
{
	if (!thread.vforked)
		prepare(!ARCH_STRICT_MODE_STOPS_CLOCK);
	if (ARCH_STRICT_MODE_STOPS_CLOCK) {
		thread.no_clock = true;
		barrier();
		thread.rseq = NULL;
	}
	return forbid_syscalls();
}

void sandbox_cancel(struct sandbox sandbox)
{
	if (sandbox.filter)
		seccomp_take_back(sandbox.filter);
	if (sandbox.forbade_syscalls)
		thread.no_syscalls = thread.no_clock = false;
}

void sandbox_forbid_all(void)
{
	prepare(true);
	seccomp_allow_only(NULL, 0);
}
