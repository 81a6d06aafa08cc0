// SPDX-License-Identifier: MIT
/* The monitor's page for Prometheus: the machine's counters, and the tracer's own. */
#include "ctl/monitor/monitor.h"
#include "ctl/monitor/tracer.h"
#include "monitor/http.h"
#include "monitor/metrics.h"

#define DEFAULT_ADDRESS "127.0.0.1:9346"

static int wanted;
static const char *address;

const struct poptOption endpoint_options[] = {
	OPTION_FLAG("prometheus", 0, &wanted, "serve http://" DEFAULT_ADDRESS "/metrics"),
	OPTION_TEXT("listen", 0, &address, "[ADDRESS:]PORT", "serve it there instead"),
	POPT_TABLEEND,
};

static void write_metrics(struct text *page, void *state)
{
	const struct monitor *monitor = state;

	metrics_add_counters(page, counter_sampler_reading(monitor->sampler), monitor->figures);
	tracer_add_metrics(page);
}

static struct http_server server = {
	.path = "/metrics",
	.content_type = "text/plain; version=0.0.4; charset=utf-8",
	.write_page = write_metrics,
};

static int open_endpoint(struct monitor *monitor, int *fd)
{
	int error;

	if (!wanted && !address)
		return OUTLET_UNWANTED;
	if (monitor->replaying)
		return fail(-EINVAL, "Prometheus takes only present counters; leave out --read");
	server.state = monitor;
	error = http_open(&server, address ?: DEFAULT_ADDRESS);
	if (error)
		return error;
	complain("serving http://%s%s", server.address.shown, server.path);
	for (int group = 0; group < COUNTER_GROUP_COUNT; group++)
		if (!(counter_groups[group].flags & GROUP_FLEETING))
			monitor->wanted.groups |= 1u << group;
	*fd = server.events;
	return 0;
}

static void serve(struct monitor *monitor)
{
	http_serve(&server);
}

static int close_endpoint(struct monitor *monitor)
{
	http_close(&server);
	return 0;
}

const struct outlet endpoint_outlet = { .open = open_endpoint,
					.attend = serve,
					.close = close_endpoint };
