// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/cpuhotplug.h>
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "core/hash.h"
#include "kmod/direct.h"
#include "kmod/site.h"

/* Closing holds locks that opening needs, so it waits until nothing has been asked for so long. */
#define QUIET (HZ / 2)

static DEFINE_HASHTABLE(sites, 10);
static LIST_HEAD(idle_sites);
static enum cpuhp_state hotplug_state;
static unsigned long last_asked;

static void reap(struct work_struct *work);
static DECLARE_DELAYED_WORK(reaper, reap);

static const struct wisp_site_type *type_for(const struct wisp_place *place)
{
	switch (place->kind) {
	case WISP_SITE_TRACEPOINT:
		return wisp_direct_has(place->name) ? &wisp_direct_type : &wisp_bridge_type;
	case WISP_SITE_KPROBE:
		return &wisp_kprobe_type;
	case WISP_SITE_KRETPROBE:
		return &wisp_kretprobe_type;
	default:
		return &wisp_syscall_type;
	}
}

static u64 hash_of(const struct wisp_place *place)
{
	return wisp_hash(place->name, strlen(place->name)) + place->number * WISP_SITE_KINDS +
	       place->kind;
}

static struct wisp_site *find(const struct wisp_place *place)
{
	struct wisp_site *site;

	hash_for_each_possible(sites, site, by_place, hash_of(place))
	{
		if (site->place.kind == place->kind && site->place.number == place->number &&
		    !strcmp(site->place.name, place->name) &&
		    !(site->type->is_gone && site->type->is_gone(site)))
			return site;
	}
	return NULL;
}

static struct wisp_site *open(const struct wisp_place *place)
{
	const struct wisp_site_type *type = type_for(place);
	struct wisp_site *site = kzalloc(type->size, GFP_KERNEL);
	int error;

	if (!site)
		return ERR_PTR(-ENOMEM);
	site->type = type;
	site->place = *place;
	error = type->open(site);
	if (error) {
		kfree(site);
		return ERR_PTR(error);
	}
	hash_add(sites, &site->by_place, hash_of(place));
	list_add_tail(&site->idle, &idle_sites);
	return site;
}

struct wisp_site *wisp_site_get(const struct wisp_place *place)
{
	struct wisp_site *site;
	int error;

	if (place->kind >= WISP_SITE_KINDS || place->unused ||
	    strnlen(place->name, sizeof(place->name)) == sizeof(place->name))
		return ERR_PTR(-EINVAL);
	last_asked = jiffies;
	site = find(place) ?: open(place);
	if (IS_ERR(site) || list_empty(&site->idle))
		return site;
	error = site->type->turn_on(site);
	if (error) {
		queue_delayed_work(wisp_queue, &reaper, QUIET);
		return ERR_PTR(error);
	}
	list_del_init(&site->idle);
	return site;
}

void wisp_site_put(struct wisp_site *site)
{
	if (!hlist_empty(&site->bindings))
		return;
	site->type->turn_off(site);
	list_add_tail(&site->idle, &idle_sites);
	queue_delayed_work(wisp_queue, &reaper, QUIET);
}

/* Returns false when there is none left, or when it is not yet time. */
static bool close_one(bool at_once)
{
	struct wisp_site *site;

	mutex_lock(&wisp_lock);
	site = list_first_entry_or_null(&idle_sites, struct wisp_site, idle);
	if (site && !at_once && time_in_range(jiffies, last_asked, last_asked + QUIET)) {
		queue_delayed_work(wisp_queue, &reaper, QUIET);
		site = NULL;
	}
	if (site) {
		list_del(&site->idle);
		hash_del(&site->by_place);
	}
	mutex_unlock(&wisp_lock);
	if (!site)
		return false;
	if (site->type->close)
		site->type->close(site);
	kfree_rcu(site, rcu);
	return true;
}

static void reap(struct work_struct *work)
{
	while (close_one(false))
		cond_resched();
}

static void add_cpus(struct work_struct *work)
{
	struct wisp_site *site;
	int bucket;

	mutex_lock(&wisp_lock);
	hash_for_each(sites, bucket, site, by_place)
	{
		if (site->type->add_cpus)
			site->type->add_cpus(site);
	}
	mutex_unlock(&wisp_lock);
}

static DECLARE_WORK(cpu_adder, add_cpus);

/* Hooking takes the hot-plug lock, which is held here. */
static int cpu_came_online(unsigned int cpu)
{
	queue_work(wisp_queue, &cpu_adder);
	return 0;
}

int wisp_sites_init(void)
{
	int state =
		cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "wisp:sites", cpu_came_online, NULL);

	hotplug_state = state;
	return min(state, 0);
}

void wisp_sites_exit(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
	flush_workqueue(wisp_queue);
	cancel_delayed_work_sync(&reaper);
	while (close_one(true))
		cond_resched();
}
