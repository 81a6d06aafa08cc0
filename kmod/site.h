/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A site is a place in the kernel that has been hooked, shared by every channel that wants its
 * events. Unhooking takes the kernel tens of milliseconds for some kinds, so a site that nobody
 * wants is only switched off. It is closed later, in the background, unless it is wanted again.
 * All of this needs wisp_lock.
 */
#ifndef WISP_KMOD_SITE_H
#define WISP_KMOD_SITE_H

#include "kmod/channel.h"

struct wisp_site {
	struct hlist_head bindings;	 /* RCU */
	const struct wisp_binding *fast; /* RCU: the only one, if kmod/emit.h can serve it */
	u32 raw_size; /* the least that it gives; 0 if each record has to be checked */
	const struct wisp_site_type *type;
	struct hlist_node by_place;
	struct list_head idle;
	struct rcu_head rcu;
	struct wisp_place place;
};

/* A type's own structure starts with the site. Those from `close` on may be missing. */
struct wisp_site_type {
	size_t size;
	int (*open)(struct wisp_site *site); /* leaves it switched off */
	int (*turn_on)(struct wisp_site *site);
	void (*turn_off)(struct wisp_site *site);
	void (*close)(struct wisp_site *site);	     /* slow; runs without wisp_lock */
	void (*add_cpus)(struct wisp_site *site);    /* some have come online */
	bool (*is_gone)(struct wisp_site *site);     /* with the module that it was in */
	u64 (*count_missed)(struct wisp_site *site); /* hits, since it was opened */
};

extern const struct wisp_site_type wisp_direct_type, wisp_bridge_type, wisp_syscall_type,
	wisp_kprobe_type, wisp_kretprobe_type;

/* A site that is switched on, or an error pointer. */
struct wisp_site *wisp_site_get(const struct wisp_place *place);
/* Call it after taking a binding away, or after not adding one. */
void wisp_site_put(struct wisp_site *site);

int wisp_sites_init(void);
void wisp_sites_exit(void);

#endif
