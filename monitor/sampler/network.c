// SPDX-License-Identifier: MIT
/* Network interfaces and the protocols' totals. */
#include "monitor/sampler/poll.h"

#define MEGABIT (1e6 / 8)

static const struct scan_key interface_columns[] = {
	{ "bytes", COUNTER_network_received },
	{ "packets", COUNTER_network_packets_in },
	{ "errs", COUNTER_network_errors },
	{ "drop", COUNTER_network_drops },
	{ "fifo" },
	{ "frame" },
	{ "compressed" },
	{ "multicast" },
	{ "bytes", COUNTER_network_sent },
	{ "packets", COUNTER_network_packets_out },
	{ "errs", COUNTER_network_errors },
	{ "drop", COUNTER_network_drops },
	{},
};

static const struct scan_key snmp_keys[] = {
	{ "Tcp:ActiveOpens", COUNTER_tcp_connects },
	{ "Tcp:PassiveOpens", COUNTER_tcp_accepts },
	{ "Tcp:AttemptFails", COUNTER_tcp_failures },
	{ "Tcp:EstabResets", COUNTER_tcp_resets },
	{ "Tcp:CurrEstab", COUNTER_tcp_established },
	{ "Tcp:InSegs", COUNTER_tcp_segments_in },
	{ "Tcp:OutSegs", COUNTER_tcp_segments_out },
	{ "Tcp:RetransSegs", COUNTER_tcp_retransmits },
	{ "Tcp:InErrs", COUNTER_tcp_errors },
	{ "Udp:InDatagrams", COUNTER_packets_udp_in },
	{ "Udp:OutDatagrams", COUNTER_packets_udp_out },
	{ "Udp:RcvbufErrors", COUNTER_packets_udp_drops },
	{ "Udp:SndbufErrors", COUNTER_packets_udp_drops },
	{},
};

static const struct scan_key netstat_keys[] = {
	{ "TcpExt:ListenOverflows", COUNTER_tcp_overflows },
	{ "TcpExt:TCPTimeouts", COUNTER_tcp_timeouts },
	{},
};

/* Asking may take the driver a trip to the hardware, so the answer is kept for a while. */
static double link_speed(struct counter_sampler *sampler, const struct network_row *network)
{
	const struct network_row *earlier = row_find(sampler->before, network, network->interface);
	autofree char *device = NULL;
	double speed;

	if (earlier && poll_may_copy(sampler, network->row.key))
		return earlier->speed;
	/* A tunnel's or a bridge's speed is made up; only hardware has a device. */
	device = string_printf("sys/class/net/%s/device", network->interface);
	if (faccessat(sampler->root, device, F_OK, 0))
		return NAN;
	speed = poll_number(sampler, "sys/class/net/%s/speed", network->interface);
	return speed > 0 && speed < UINT32_MAX ? speed * MEGABIT : NAN;
}

void poll_interfaces(struct counter_sampler *sampler)
{
	char *text = poll_read_for(sampler, "proc/net/dev", COUNTER_network_interface), *line;

	while ((line = scan_line(&text))) {
		char *name = strsep(&line, ":");
		struct network_row *network;

		if (!line || !line[strspn(line, " 0")])
			continue;
		network = row_add(sampler->now, network, scan_word(&name));
		scan_columns(line, interface_columns, (struct scan_target){ .row = network });
	}
	row_for_each(network, sampler->now, network) {
		network->speed = link_speed(sampler, network);
		if (isnan(network->speed))
			counter_explain(sampler->now, COUNTER_network_used,
					"the link is virtual, or states no speed");
	}
}

/* A line for each CPU, in hexadecimal: processed, dropped, out of budget, and more. */
static void scan_softnet(struct packets_row *packets, char *text)
{
	unsigned int drops, squeezes;
	char *line;

	while ((line = scan_line(&text))) {
		if (sscanf(line, "%*x %x %x", &drops, &squeezes) != 2)
			continue;
		counter_add(&packets->backlog_drops, drops);
		counter_add(&packets->squeezes, squeezes);
	}
}

void poll_protocols(struct counter_sampler *sampler)
{
	const char *sockstat;

	poll_keys(sampler, "proc/net/snmp", snmp_keys, scan_headed);
	poll_keys(sampler, "proc/net/netstat", netstat_keys, scan_headed);
	sockstat = poll_read_for(sampler, "proc/net/sockstat", COUNTER_tcp_time_wait);
	row_of(sampler->now, tcp)->time_wait =
		scan_after(sockstat ? strstr(sockstat, " tw ") : NULL, " tw ");
	scan_softnet(row_of(sampler->now, packets), poll_read_for(sampler, "proc/net/softnet_stat",
								  COUNTER_packets_backlog_drops));
}
