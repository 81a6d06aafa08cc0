// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/module.h>
#include <linux/tracepoint.h>

#include "kmod/compat.h"
#include "kmod/direct.h"
#include "kmod/site.h"

/* Kbuild defines WISP_SUBSYSTEMS as EACH(sched) EACH(irq) and so on. */
#define EACH(subsystem) wisp_direct_finder wisp_direct_find_##subsystem;
WISP_SUBSYSTEMS
#undef EACH
#define EACH(subsystem) wisp_direct_find_##subsystem,
static wisp_direct_finder *const finders[] = { WISP_SUBSYSTEMS };

static bool direct = true;
module_param(direct, bool, 0444);
MODULE_PARM_DESC(direct, "Use direct probes; otherwise every tracepoint takes the bridge");

struct direct_site {
	struct wisp_site site;
	struct tracepoint *tracepoint;
	void *function;
};

#define direct_of(site_) container_of(site_, struct direct_site, site)

struct tracepoint_search {
	const char *name;
	struct tracepoint *found;
};

static void compare(struct tracepoint *tracepoint, void *data)
{
	struct tracepoint_search *search = data;

	if (!search->found && !strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

struct tracepoint *wisp_tracepoint_find(const char *name)
{
	struct tracepoint_search search = { name };

	for_each_kernel_tracepoint(compare, &search);
	return search.found;
}

static struct wisp_direct_probe find_probe(const char *name)
{
	struct wisp_direct_probe probe = {};

	for (size_t i = 0; direct && !probe.function && i < ARRAY_SIZE(finders); i++)
		probe = finders[i](name);
	return probe;
}

static struct tracepoint *tracepoint_of(const char *name)
{
	return wisp_tracepoint_find(strchr(name, ':') + 1);
}

bool wisp_direct_has(const char *name)
{
	return find_probe(name).function && tracepoint_of(name);
}

static int direct_open(struct wisp_site *site)
{
	struct wisp_direct_probe probe = find_probe(site->place.name);

	direct_of(site)->tracepoint = tracepoint_of(site->place.name);
	direct_of(site)->function = probe.function;
	site->raw_size = probe.raw_size;
	return 0;
}

static int direct_turn_on(struct wisp_site *site)
{
	return tracepoint_probe_register(direct_of(site)->tracepoint, direct_of(site)->function,
					 site);
}

static void direct_turn_off(struct wisp_site *site)
{
	tracepoint_probe_unregister(direct_of(site)->tracepoint, direct_of(site)->function, site);
}

static void direct_close(struct wisp_site *site)
{
	wisp_await_preempted_probes();
}

const struct wisp_site_type wisp_direct_type = {
	.size = sizeof(struct direct_site),
	.open = direct_open,
	.turn_on = direct_turn_on,
	.turn_off = direct_turn_off,
	.close = direct_close,
};
