// SPDX-License-Identifier: MIT
/*
 * A packet processor: a pinned worker for each CPU takes UDP packets from loopback, finds the flow
 * and the rule of the header that each carries, and fires three probes on the way. A worker sends
 * itself each burst in one call, so that no generator competes for the CPUs.
 */
#include <err.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "bench/workloads/workers.h"
#include "bench/workloads/fire.h"
#include "bench/workloads/settings.h"
#include "core/cycles.h"

#define BURST 64
#define FLOW_BITS 12
#define PROBES 3 /* for each packet */

struct packet {
	u32 source, destination;
	u16 port;
	u8 payload[54];
};

static const struct rule {
	u32 network, prefix_bits;
	u16 first_port, last_port;
} rules[] = {
	{ 0x0a000000, 8, 0, 65535 },	 { 0xac100000, 12, 0, 65535 },
	{ 0xc0a80000, 16, 0, 65535 },	 { 0xe0000000, 4, 0, 65535 },
	{ 0x00000000, 1, 0, 1023 },	 { 0x80000000, 2, 1024, 49151 },
	{ 0x40000000, 2, 49152, 65535 }, { 0x00000000, 0, 0, 65535 }, /* all the rest */
};

static double warm, seconds;

static const struct setting settings[] = {
	{ "warm", &warm, "seconds to run first, untimed" },
	{ "seconds", &seconds, "seconds to run, timed" },
	{},
};

static struct worker {
	int socket;
	u64 packets, by_flow[1 << FLOW_BITS], by_rule[ARRAY_SIZE(rules)];
	double rate;
	struct packet out[BURST], in[BURST];
	struct iovec places[BURST];
	struct mmsghdr messages[BURST];
} __aligned(WORKERS_SPACING) * workers;

static int open_loop(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0), segment = sizeof(struct packet);
	struct timeval patience = { .tv_sec = 60 };
	socklen_t size = sizeof(address);

	if (fd < 0 || bind(fd, &address, size) || getsockname(fd, &address, &size) ||
	    connect(fd, &address, size) ||
	    setsockopt(fd, SOL_UDP, UDP_SEGMENT, &segment, sizeof(segment)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
		err(1, "cannot make a UDP socket on loopback");
	return fd;
}

static u64 scramble(u64 number)
{
	number *= 0x9e3779b97f4a7c15;
	return (number ^ number >> 29) * 0x9e3779b97f4a7c15;
}

static void send_burst(struct worker *worker)
{
	for (u32 i = 0; i < BURST; i++) {
		u64 bits = scramble((worker->packets + i) % (1 << FLOW_BITS));

		worker->out[i] = (struct packet){ bits, bits >> 32, bits >> 16 };
	}
	if (send(worker->socket, worker->out, sizeof(worker->out), 0) < 0)
		err(1, "cannot send");
}

static bool matches(const struct rule *rule, const struct packet *packet)
{
	return !((u64)(packet->destination ^ rule->network) >> (32 - rule->prefix_bits)) &&
	       packet->port >= rule->first_port && packet->port <= rule->last_port;
}

static void classify(struct worker *worker, const struct packet *packet, u32 size)
{
	u64 id = worker->packets++;
	u32 flow, rule = 0;

	FIRE(id, size);
	flow = scramble((u64)packet->source << 32 | packet->destination) >> (64 - FLOW_BITS);
	worker->by_flow[flow] += size;
	FIRE(id, flow);
	while (!matches(&rules[rule], packet))
		rule++;
	worker->by_rule[rule]++;
	FIRE(id, rule);
}

/* Returns packets a second. */
static double process_for(struct worker *worker, double duration)
{
	u64 began = wisp_monotonic(), before = worker->packets, took;

	do {
		send_burst(worker);
		if (recvmmsg(worker->socket, worker->messages, BURST, 0, NULL) != BURST)
			errx(1, "loopback dropped a packet");
		for (u32 i = 0; i < BURST; i++)
			classify(worker, &worker->in[i], worker->messages[i].msg_len);
		took = wisp_monotonic() - began;
	} while (took < duration * 1e9);
	return (worker->packets - before) * 1e9 / took;
}

static void work(u32 number)
{
	struct worker *worker = &workers[number];

	worker->socket = open_loop();
	for (u32 i = 0; i < BURST; i++) {
		worker->places[i] = (struct iovec){ &worker->in[i], sizeof(struct packet) };
		worker->messages[i].msg_hdr =
			(struct msghdr){ .msg_iov = &worker->places[i], .msg_iovlen = 1 };
	}
	process_for(worker, warm);
	workers_barrier();
	worker->rate = process_for(worker, seconds);
}

int main(int count, char **arguments)
{
	struct worker_pool pool = { .size = workers_cpus(), .pinned = true, .work = work };
	u64 packets = 0;
	double rate = 0;

	settings_read(settings, arguments);
	workers = workers_memory(pool.size * sizeof(*workers));
	workers_run(&pool);
	for (u32 i = 0; i < pool.size; i++) {
		packets += workers[i].packets;
		rate += workers[i].rate;
	}
	printf("{\"fired\": %llu, \"rate\": %f}\n", PROBES * packets, rate);
	return 0;
}
