/* SPDX-License-Identifier: MIT */
/*
 * Tells listeners when a CPU comes online or a kernel module loads. The kernel's uevents say so,
 * but do not reach every network namespace, so CPUs that are offline are polled as well. For the
 * control thread only.
 */
#ifndef WISP_CONSUMERD_CAPTURE_HOTPLUG_H
#define WISP_CONSUMERD_CAPTURE_HOTPLUG_H

#include <urcu/list.h>

#include "core/port.h"

/* For the user, where events could be opened on a CPU only once it had been announced. */
#define HOTPLUG_GAP \
	"CPU %u came online while recording; the trace marks the gap until it was traced"

/* Its owner embeds it. */
struct hotplug_listener {
	/* The CPU was still offline @age nanoseconds ago; 0 if that is not known. */
	void (*cpu_online)(struct hotplug_listener *listener, u32 cpu, u64 age);
	void (*module_loaded)(struct hotplug_listener *listener);
	struct cds_list_head link;
};

void hotplug_listen(struct hotplug_listener *listener);
void hotplug_unlisten(struct hotplug_listener *listener); /* if it listens */
/* Acts on the uevents that the event loop has not come to yet. */
void hotplug_catch_up(void);

#endif
