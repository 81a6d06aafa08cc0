/* SPDX-License-Identifier: MIT */
/* Loads a BPF object file that is built into the daemon. The caller closes the object. */
#ifndef WISP_CONSUMERD_CAPTURE_BPF_FILE_H
#define WISP_CONSUMERD_CAPTURE_BPF_FILE_H

#include "core/port.h"

/*
 * Or NULL. @types is a file to use in place of the kernel's BTF, or NULL. libbpf says why the
 * verifier refuses a program only if LIBBPF_LOG_LEVEL is set.
 */
struct bpf_object *bpf_file_open(const void *file, size_t size, const char *types);

/* A map that states no size gets an entry for each CPU. NULL if the kernel will not have it. */
struct bpf_object *bpf_file_load(const void *file, size_t size, u32 cpus);

#endif
