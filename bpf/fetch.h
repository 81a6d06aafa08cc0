/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The BPF back end of the fetch steps (core/fetch.h): core/fetch_step.h, in a form that the
 * kernel's verifier accepts. A program that includes it defines these:
 *
 *   WISP_HOST_LIMIT            the most bytes that a step may read, and has room for at `out`
 *   wisp_raw_word()            and the two functions below. The verifier cannot follow a pointer
 *                              that is kept in a map, so `raw` and `host` are not used.
 *
 * It should call wisp_run_step() from a global function, which the verifier checks once and not
 * for each turn of the caller's loop.
 */
#ifndef WISP_BPF_FETCH_H
#define WISP_BPF_FETCH_H

#include "bpf/program.h"
#include "core/fetch.h"

static u64 wisp_raw_word(struct wisp_fetch *fetch, u64 from);
static bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address, u64 size);
static long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address, u64 size);

#define wisp_bound at_most

/* __builtin_memcpy() would store it byte by byte. */
static __always_inline u64 wisp_put_word(u8 *out, u64 word, u64 size)
{
	*(u64 *)out = word;
	return size;
}

/* BPF has no memset(), but a read that fails leaves zeros. */
#define wisp_put_zeros(out, size) bpf_probe_read_kernel(out, size, NULL)

/*
 * Returns what wisp_host_read_string() should, and may write @size + 1 bytes. For an empty string
 * the helper gives 1 on some kernels and 0 on others.
 */
static __always_inline long read_user_string(void *to, u64 address, u64 size)
{
	long copied = bpf_probe_read_user_str(to, size + 1, (void *)address);

	return copied > 0 ? copied - 1 : copied;
}

#include "core/fetch_step.h"

#endif
