// SPDX-License-Identifier: MIT
/* The monitor's page for Prometheus: the host's counters, and whatever the caller adds. */
#include "monitor/monitor.h"
#include "monitor/http.h"
#include "monitor/metrics.h"

static void write_metrics(struct text *page, void *state)
{
	const struct monitor *monitor = state;

	metrics_add_counters(page, counter_sampler_reading(monitor->sampler), monitor->figures);
	monitor->options.add_metrics(page);
}

static struct http_server server = {
	.path = "/metrics",
	.content_type = "text/plain; version=0.0.4; charset=utf-8",
	.write_page = write_metrics,
};

static int open_endpoint(struct monitor *monitor, int *fd)
{
	int error;

	server.state = monitor;
	error = http_open(&server, monitor->options.listen);
	if (error)
		return error;
	complain("serving http://%s%s", server.address.shown, server.path);
	for (int group = 0; group < COUNTER_GROUP_COUNT; group++)
		if (!(counter_groups[group].flags & GROUP_TRANSIENT))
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

const struct monitor_output prometheus_output = { .open = open_endpoint,
						  .on_readable = serve,
						  .close = close_endpoint };
