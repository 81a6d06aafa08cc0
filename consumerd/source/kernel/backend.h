/* SPDX-License-Identifier: MIT */
/*
 * The backends of the kernel source: wisp.ko, BPF where no module can load, and perf_event_open()
 * where BPF cannot either. All run the same recipes (core/recipe.h) and fill a buffer, which they
 * own.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_BACKEND_H
#define WISP_CONSUMERD_SOURCE_KERNEL_BACKEND_H

#include "common/tracefs/event.h"
#include "consumerd/drain/buffer.h"

/* One channel's connection to the kernel. Each backend's own structure starts with it. */
struct kernel_link {
	const struct kernel_backend *backend;
	struct buffer *buffer;
};

/* core/ioctl.h says what most of these mean. One thread at a time calls them. */
struct kernel_backend {
	const char *name;
	bool reads_memory; /* that the arguments of system calls point to */
	/* Follows the target, if any. Gives -ENODEV if this host does not offer the backend. */
	int (*open)(struct channel *channel, const kernel_fields *contexts,
		    struct kernel_link **link);
	void (*close)(struct kernel_link *link);

	/* Optional. Fails with -EOPNOTSUPP and the reason if it cannot fetch the field. */
	int (*check)(struct kernel_link *link, const struct kernel_field *field, u32 site_kind);

	int (*track)(struct kernel_link *link,
		     const struct wisp_recipe *tracker); /* NULL for none */
	int (*bind)(struct kernel_link *link, const struct wisp_place *place,
		    const struct wisp_recipe *recipe);
	void (*unbind)(struct kernel_link *link, u16 id);
	int (*settle)(struct kernel_link *link); /* after a batch of those two; may be missing */

	int (*start)(struct kernel_link *link);
	void (*stop)(struct kernel_link *link);
	void (*catch_up)(struct kernel_link *link); /* puts all so far into the buffer */
	/* Optional: whether a CPU that has just come online may have had events before it was
	 * traced. */
	bool (*lags_on_new_cpus)(struct kernel_link *link);
	void (*take_code)(struct kernel_link *link, u64 slots[WISP_CODE_SLOTS]);
};

extern const struct kernel_backend module_backend, bpf_backend, perf_backend;

#endif
