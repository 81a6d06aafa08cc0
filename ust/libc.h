/* SPDX-License-Identifier: MIT */
/*
 * Weak references to what glibc has and musl lacks. Every child inherits a preload, whatever its
 * libc, and the dynamic linker kills a program whose preload has an unresolved symbol.
 */
#ifndef WISP_UST_LIBC_H
#define WISP_UST_LIBC_H

#include <dlfcn.h>
#include <pthread.h>
#include <sys/rseq.h>

#include "core/port.h"

#pragma weak __rseq_offset
#pragma weak __rseq_size
#pragma weak _dl_find_object
#pragma weak pthread_atfork

/* glibc's own pthread_atfork is a static stub around this. */
__attribute__((weak)) int __register_atfork(void (*prepare)(void), void (*parent)(void),
					    void (*child)(void), void *library);

/* For a library that is never unloaded. */
static inline void libc_on_fork(void (*prepare)(void), void (*child)(void))
{
	if (__register_atfork)
		__register_atfork(prepare, NULL, child, NULL);
	else if (pthread_atfork)
		pthread_atfork(prepare, NULL, child);
}

/*
 * The area that glibc registered for this thread, or NULL. Its size has been 32, 20 and more, so
 * only the fields that every kernel has may be used: cpu_id and rseq_cs.
 */
static inline struct rseq *libc_rseq(void)
{
	struct rseq *area;

	if (!&__rseq_size || !__rseq_size)
		return NULL;
	area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	return (s32)READ_ONCE(area->cpu_id) >= 0 ? area : NULL;
}

#endif
