/* SPDX-License-Identifier: MIT */
/*
 * The two ways to kernel events: wisp.ko, and perf_event_open() where no module can load. Both
 * take the same recipes and fill a buffer, so the rest of this folder need not tell them apart.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_WAY_H
#define WISP_CONSUMERD_SOURCE_KERNEL_WAY_H

#include "common/tracefs/event.h"
#include "consumerd/drain/buffer.h"

/* One channel's connection to the kernel. Each way's own structure starts with it. */
struct link {
	const struct way *way;
	struct buffer *buffer;
};

/* core/ioctl.h says what most of these mean. One thread at a time calls them. */
struct way {
	const char *name;
	/* Gives -ENODEV if this way is closed on this machine. */
	int (*open)(struct channel *channel, const kernel_fields *contexts, struct link **link);
	void (*close)(struct link *link);

	/* Where these two are missing, the way can do anything. The first fails with the reason. */
	int (*check)(struct link *link, const struct kernel_field *field, u32 site_kind);
	bool (*can_peek)(struct link *link, u32 slot); /* into the memory of that call's caller */

	int (*follow)(struct link *link, pid_t pid, bool launched); /* comes before any binding */
	int (*track)(struct link *link, const struct wisp_recipe *tracker); /* NULL for none */
	int (*bind)(struct link *link, const struct wisp_place *place,
		    const struct wisp_recipe *recipe);
	void (*unbind)(struct link *link, u16 id);
	int (*settle)(struct link *link); /* after a batch of those two; may be missing */

	int (*start)(struct link *link);
	void (*stop)(struct link *link);
	void (*catch_up)(struct link *link); /* puts all so far into the buffer; may be missing */
	void (*restate)(struct link *link);  /* as a source does; may be missing */
	/*
	 * Traces a CPU that has come online. Returns whether it may have had events before that,
	 * and sets @since, on the session's clock, if it knows of a time that they cannot be older
	 * than.
	 */
	bool (*cpu_came_online)(struct link *link, u32 cpu, u64 *since);
	void (*take_code)(struct link *link, u64 slots[WISP_CODE_SLOTS]);
};

extern const struct way module_way, perf_way;

#endif
