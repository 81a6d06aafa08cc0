// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The bridge reaches any tracepoint, in any module, by letting perf build the raw record: a
 * counter on each CPU overflows at every hit, into a handler of ours.
 */
#include <linux/perf_event.h>
#include <linux/slab.h>

#include "kmod/scratch.h"
#include "kmod/site.h"

struct bridge_site {
	struct wisp_site site;
	struct perf_event **counters; /* by CPU */
};

static struct perf_event **counters_of(struct wisp_site *site)
{
	return container_of(site, struct bridge_site, site)->counters;
}

static void on_hit(struct perf_event *counter, struct perf_sample_data *sample,
		   struct pt_regs *regs)
{
	const struct wisp_site *site = counter->overflow_handler_context;
	const struct perf_raw_frag *raw = &sample->raw->frag;
	struct wisp_scratch *scratch =
		raw->size <= WISP_RAW_MAX - WISP_FETCH_SLACK ? wisp_scratch_enter() : NULL;

	if (likely(scratch))
		wisp_emit(site, scratch, raw->data, raw->size);
	else
		wisp_miss(site);
}

/* A CPU that goes offline takes its counter with it for good. */
static bool is_alive(const struct perf_event *counter)
{
	return counter && counter->attach_state & PERF_ATTACH_CONTEXT;
}

static int count_on_online_cpus(struct wisp_site *site, bool switched_on)
{
	struct perf_event **counters = counters_of(site);
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attributes),
		.config = site->place.number,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD, /* or counts are hits */
		.disabled = !switched_on,
	};
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		struct perf_event *counter;

		if (is_alive(counters[cpu]))
			continue;
		counter = perf_event_create_kernel_counter(&attributes, cpu, NULL, on_hit, site);
		if (IS_ERR(counter) && cpu_online(cpu))
			return PTR_ERR(counter);
		if (IS_ERR(counter))
			continue;
		if (counters[cpu])
			perf_event_release_kernel(counters[cpu]);
		counters[cpu] = counter;
	}
	return 0;
}

static void bridge_close(struct wisp_site *site)
{
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++)
		if (counters_of(site)[cpu])
			perf_event_release_kernel(counters_of(site)[cpu]);
	kfree(counters_of(site));
}

static int bridge_open(struct wisp_site *site)
{
	struct bridge_site *bridge = container_of(site, struct bridge_site, site);
	int error;

	bridge->counters = kcalloc(nr_cpu_ids, sizeof(*bridge->counters), GFP_KERNEL);
	if (!bridge->counters)
		return -ENOMEM;
	error = count_on_online_cpus(site, false);
	if (error)
		bridge_close(site);
	return error;
}

static void for_each_counter(struct wisp_site *site, void (*action)(struct perf_event *))
{
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++)
		if (is_alive(counters_of(site)[cpu]))
			action(counters_of(site)[cpu]);
}

static int bridge_turn_on(struct wisp_site *site)
{
	for_each_counter(site, perf_event_enable);
	return 0;
}

static void bridge_turn_off(struct wisp_site *site)
{
	for_each_counter(site, perf_event_disable);
}

static void bridge_add_cpus(struct wisp_site *site)
{
	int error = count_on_online_cpus(site, !hlist_empty(&site->bindings));

	if (error)
		pr_warn_ratelimited("wisp: %s is not traced on a new CPU: error %d\n",
				    site->place.name, error);
}

const struct wisp_site_type wisp_bridge_type = {
	.size = sizeof(struct bridge_site),
	.open = bridge_open,
	.turn_on = bridge_turn_on,
	.turn_off = bridge_turn_off,
	.close = bridge_close,
	.add_cpus = bridge_add_cpus,
};
